"""Real pulls, from a registry on loopback into a store of the test's own."""

import asyncio
import io
import json
import os
from pathlib import Path

import pytest

from p4fleet_agent.build.images import pull, symlinks
from p4fleet_agent.build.images.access import Access, containerds_mirrors
from p4fleet_agent.build.images.store import Store
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.shell import Shell
from p4fleet_api.resources.toolchain import Reference
from p4fleet_cli import prerequisites
from p4fleet_cli.local import images as local_images
from p4fleet_cli.terminal import search_path
from tests.e2e import images

HOST = LocalHost(search_path())
needs_tools = pytest.mark.skipif(bool(prerequisites.missing_for_images()), reason="needs `make setup`")


@pytest.mark.parametrize(
    ("given", "complete"),
    [
        ("p4lang/p4c", "docker.io/p4lang/p4c:latest"),
        ("debian:13", "docker.io/library/debian:13"),
        ("localhost:5000/p4c", "localhost:5000/p4c:latest"),
        (f"quay.io/a/b:1@sha256:{'0' * 64}", f"quay.io/a/b@sha256:{'0' * 64}"),
        ("oci-archive:/srv/my p4c.tar", "oci-archive:/srv/my p4c.tar"),
        ("node", "node"),
    ],
)
def test_a_name_is_completed_as_by_a_kubelet(given, complete):
    assert str(Reference.parse(given)) == complete


@pytest.mark.parametrize(
    "name", ["", "-x", "p4lang/P4C", "a b", "dir:/etc", "docker://p4lang/p4c", "a@sha256:12"]
)
def test_what_is_no_name_is_refused(name):
    with pytest.raises(ValueError, match="names no image"):
        Reference.parse(name)


def test_only_the_links_that_would_leave_the_image_are_mended():
    links = {"bin": "usr/bin", "usr/bin/near": "../lib/x", "usr/bin/cc": "/etc/cc", "etc/cc": "/bin/gcc"}
    links |= {"usr/here": ".", "usr/up": "here/../../etc", "usr/all": "/", "usr/loop": "/usr/loop"}
    assert symlinks.confined(links) == {
        "usr/bin/cc": "../../usr/bin/gcc",
        "etc/cc": "../usr/bin/gcc",
        "usr/up": "../etc",
        "usr/all": "../.",
        "usr/loop": "../usr/loop",
    }


def test_containerds_mirrors_keep_their_order_and_only_those_that_pull():
    hosts = '[host."http://near:5000/v2/hub"]\n[host."https://push"]\ncapabilities = ["push"]\n[host."far"]\n'
    assert containerds_mirrors("docker.io", hosts).split("[[registry.mirror]]\n")[1:] == [
        'location = "near:5000/hub"\ninsecure = true\n',
        'location = "far"\ninsecure = false\n',
    ]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return images.base_layer(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with images.registry(tmp_path_factory.mktemp("registry")) as served:
        yield served


class Node:
    def __init__(self, folder, name="a"):
        (folder / name).mkdir()
        self.folder, self.store = folder / "store", Store(HOST, str(folder / "store"), str(folder / name))

    def provide(self, name, pull_again=None, environment=(), secrets=()):
        access = Access(dict(environment), dict(secrets))
        return self.store.provide(Reference.parse(name), pull_again, access, lambda _: None)

    def pull(self, *arguments, **options):
        return asyncio.run(self.provide(*arguments, **options))

    @property
    def holds(self):
        return sorted(each.name.replace("-", ":") for each in self.folder.glob("*-*"))


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def said_in(root, script):
    return asyncio.run(Shell(HOST, root).script(script))


@needs_tools
def test_nodes_that_share_a_store_fetch_once_and_the_last_removes_it(registry, base, node, tmp_path):
    name, digest = registry.push("shared", [base], env=["WHO=me"])
    other, before = Node(tmp_path, "b"), registry.requests("blobs")

    async def both():
        return await asyncio.gather(node.provide(name), other.provide(name))

    first, second = asyncio.run(both())
    assert (first, first.image, said_in(first, "echo $WHO")) == (second, digest, "me\n")
    assert registry.requests("blobs") - before == 3  # Its configuration twice, and the layer.
    asyncio.run(node.store.keep_only([]))
    assert (node.holds, asyncio.run(other.store.held())) == ([digest], [first])
    asyncio.run(other.store.keep_only([]))
    assert node.holds == []


@needs_tools
def test_a_tag_is_looked_up_again_only_when_asked(registry, base, node, tmp_path):
    name, old = registry.push("moving", [base])
    node.pull(name)
    _, new = registry.push("moving", [base], env=["NEW=1"])
    before = registry.requests("manifests")
    assert (node.pull(name).image, registry.requests("manifests")) == (old, before)
    assert node.pull(name, pull_again="now").image == new
    assert node.pull(f"{name}@{old}", pull_again="later").image == old


@needs_tools
@pytest.mark.parametrize("kind", ["oci-archive", "docker-archive"])
def test_an_archive_is_read_and_one_that_is_cut_short_leaves_nothing(base, node, tmp_path, kind):
    path = tmp_path / "it's an image.tar"
    images.run("skopeo", "copy", images.pack(tmp_path / "layout", [base], ["A=b"])[0], f"{kind}:{path}")
    root = node.pull(f"{kind}:{path}")
    assert said_in(root, "echo $A") == "b\n"
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(HostError, match="damaged or cut short"):
        node.pull(f"{kind}:{path}")
    assert node.holds == [root.image]


@needs_tools
def test_each_fault_is_named_and_leaves_nothing(registry, base, node, tmp_path, monkeypatch):
    def fails(name, why):
        with pytest.raises(HostError, match=why):
            node.pull(name)
        assert node.holds == []

    fails(f"{registry.address}/nothing", "there is no such image")
    fails("oci-archive:/no/such.tar", "the node has no file /no/such.tar")
    fails(f"127.0.0.1:{images.free_port()}/away", "the registry cannot be reached")
    fails(
        registry.push("foreign", [base], architecture="s390x")[0],
        "it is for linux/s390x, and this machine is",
    )
    extra = images.layer(tmp_path / "extra.tar", texts={"long": "x" * 100_000})
    name, _ = registry.push("short", [base, extra])
    (stored,) = (
        each for each in registry.folder.rglob("data") if each.stat().st_size == extra.stat().st_size
    )
    os.truncate(stored, 50_000)
    fails(name, "damaged or cut short")
    monkeypatch.setattr(pull, "_SPARE_BYTES", 1 << 60)
    fails(name, "too large for the disk")


@needs_tools
def test_no_path_in_a_layer_leaves_its_folder(registry, base, node, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("secret")
    links = {"opt": str(outside), "usr/out": "../" * 20 + str(outside)}
    texts = {"opt/through": "", "usr/out/around": "", f"{'../' * 20}{outside}/above": ""}
    root = node.pull(
        registry.push("paths", [base, images.layer(tmp_path / "paths.tar", (), texts, links)])[0]
    )
    assert [each.name for each in outside.iterdir()] == ["secret"]
    assert all(Path(root.folder, each).resolve().is_relative_to(root.folder) for each in links)


@needs_tools
def test_a_login_comes_from_a_secret(base, node, tmp_path):
    async def secret():
        return json.dumps(
            {"auths": {private.address: {"username": images.USER, "password": images.PASSWORD}}}
        )

    async def missing():
        raise HostError("there is no Secret other")

    with images.registry(tmp_path / "private", with_login=True) as private:
        name, digest = private.push("ours", [base])
        with pytest.raises(HostError, match="give a pull secret; there is no Secret other"):
            node.pull(name, secrets={"other": missing})
        assert node.pull(name, secrets={"other": missing, "login": secret}).image == digest
    assert not list(node.folder.rglob("logins.json"))


@needs_tools
def test_a_mirror_and_a_proxy_are_heeded(registry, base, node, tmp_path):
    _, digest = registry.push("mirrored", [base])
    nowhere = f"127.0.0.1:{images.free_port()}"
    (conf := tmp_path / "registries.conf").write_text(
        containerds_mirrors("p4.invalid", f'[host."http://{registry.address}"]')
    )
    with pytest.raises(HostError, match=f"proxyconnect tcp: dial tcp {nowhere}"):
        node.pull("p4.invalid/mirrored", environment={"HTTPS_PROXY": f"http://{nowhere}"})
    assert (
        node.pull("p4.invalid/mirrored", environment={"CONTAINERS_REGISTRIES_CONF": str(conf)}).image
        == digest
    )


@needs_tools
def test_doctor_says_the_size_before_it_fetches_and_local_clusters_then_get_the_image(
    registry, base, tmp_path, monkeypatch, capsys
):
    registry.push("p4lang/p4c", [base])
    (conf := tmp_path / "registries.conf").write_text(
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry.address}"\ninsecure = true\n'
    )
    monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(conf))
    monkeypatch.setenv("P4FLEET_IMAGE_DIR", str(tmp_path / "store"))
    monkeypatch.delenv("P4FLEET_TOOLCHAINS", raising=False)
    monkeypatch.setattr(local_images, "_lacks_p4c", lambda: True)

    def answering(text):
        monkeypatch.setattr("sys.stdin", typed := io.StringIO(text))
        typed.isatty = lambda: True
        asyncio.run(local_images.offer())
        return asyncio.run(local_images.by_default())

    assert answering("n\n") == [] and not list(tmp_path.glob("store/*-*"))
    assert f"It is {base.stat().st_size / 2**20:.0f} MiB to fetch" in capsys.readouterr().err
    assert answering("y\n") == ["docker.io/p4lang/p4c"]
    assert "Pulling docker.io/p4lang/p4c: 0% of" in capsys.readouterr().err
