"""Packs images from what this machine has, and serves them from Debian's docker-registry on loopback."""

import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import bcrypt

from p4fleet_agent.targets import native
from p4fleet_agent.wire import user_cache
from p4fleet_cli import prerequisites
from p4fleet_cli.local.control_plane import free_port
from tests.e2e.waiting import until

CACHE = user_cache() / "test-images"
ARCHITECTURE = subprocess.run(
    ["sh", "-c", "dpkg --print-architecture"], capture_output=True, text=True
).stdout.strip()
USER, PASSWORD = "ada", "it's $ecret"
SWX_ENV = ["PATH=/opt/swx:/usr/bin"]
_OCI = "application/vnd.oci.image"
_OF_NO_USE = re.compile(
    r"/usr/share/(doc|man|locale|info)/|/lib(rte_\w+|[atl]san|hwasan|gomp)\.a$|/lto1$|lto-dump"
)


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def layer(path, copies=(), texts=(), links=()):
    """Each of the three maps paths in the image: to this machine's files, to their text, and to a link's target."""
    with tarfile.open(path, "w") as tar:
        for name, source in dict(copies).items():
            tar.add(
                source, name.lstrip("/"), recursive=not str(source).startswith(name) and Path(source).is_dir()
            )
        for name, target in dict(links).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            tar.addfile(member)
        for name, text in dict(texts).items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return path


def _is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def libraries_of(*programs):
    return set(re.findall(r"(/\S+) \(0x", run("ldd", *programs)))


def of_packages(path, packages, programs=(), **more):
    """A layer with the files of these installed packages, and the libraries that their programs load."""
    listed = [each for each in run("dpkg", "--listfiles", *packages).splitlines() if each.startswith("/")]
    files = {Path(each) for each in listed if not _OF_NO_USE.search(each) and Path(each).is_file()}
    executables = [
        each
        for each in {*files, *map(Path, programs)}
        if _is_elf(each) and (".so" in each.name or os.access(each, os.X_OK))
    ]
    files |= set(map(Path, libraries_of(*executables)))
    real = {each.parent.resolve() / each.name for each in files} | {each.resolve() for each in files}
    top = [
        each
        for each in Path("/").iterdir()
        if each.is_symlink() and each.name.startswith(("bin", "sbin", "lib"))
    ]
    return layer(path, {str(each): each for each in [*top, *sorted(real)]} | more.pop("copies", {}), **more)


def base_layer(folder):
    """Enough for p4fleet to look around in, and no compiler."""
    return of_packages(folder / "base.tar", ["dash", "coreutils", "grep", "sed"])


def swx_layer(folder):
    """Debian's gcc and DPDK, with our switch in /opt/swx."""
    version, kit = run("cc", "-dumpversion").strip(), native.swx_kit()
    packages = ["bash", "mawk", "libc-bin", "libc6-dev", "linux-libc-dev", "libbsd-dev", "libdpdk-dev"]
    patterns = [
        f"gcc-{version}*",
        f"cpp-{version}*",
        f"libgcc-{version}-dev",
        "binutils*",
        "librte-net-null*",
        "librte-mempool-ring*",
        "librte-bus-*",
    ]
    installed = run("dpkg-query", "--show", "--showformat=${db:Status-Abbrev}${Package}\n", *patterns)
    packages += re.findall(r"^ii (\S+)", installed, re.MULTILINE)
    return of_packages(
        folder / "swx.tar",
        packages,
        [kit / "p4fleet-swx", kit / "codegen"],
        copies={"opt/swx": kit},
        # Absolute, as Debian's alternatives are.
        links={"usr/bin/cc": f"/usr/bin/gcc-{version}", "usr/bin/awk": "/usr/bin/mawk"},
    )


def other_debian():
    """A later one than this machine's, with another Python and no gcc."""
    suite = "trixie" if "bookworm" in Path("/etc/os-release").read_text() else "unstable"
    base = CACHE / f"{suite}.tar"
    with prerequisites.cache_lock("test-images"):
        if not base.exists():
            if lacking := prerequisites.lacking({"mmdebstrap": "mmdebstrap"}):
                prerequisites.install_packages(lacking)
            CACHE.mkdir(parents=True, exist_ok=True)
            include = "--include=cpp,python3,python3-thrift,python3-six,libpcap0.8"
            run("mmdebstrap", "--variant=essential", include, suite, CACHE / "partial.tar")
            (CACHE / "partial.tar").rename(base)
    return base


def like_the_official(folder):
    """An archive with copies of this machine's p4c and BMv2, laid out as in the P4 project's image."""
    base = other_debian()
    with tarfile.open(base) as tar:
        present = {Path(each.name).name for each in tar if not each.isdir()}
    assert not present & {"gcc", "cc"}
    python = next(name for name in present if re.fullmatch(r"python3\.\d+", name))
    names = ("p4c-bm2-ss", "p4c-dpdk", "simple_switch")
    programs = [Path(path).resolve() for path in map(shutil.which, names) if path]
    copies = {f"usr/local/bin/{each.name}": each for each in programs}
    for each in map(Path, libraries_of(*programs)):
        copies |= {} if each.name in present else {f"usr/local/lib/{each.name}": each.resolve()}
    includes = (
        up / below for up in programs[0].parents[:3] for below in ("p4include", "share/p4c/p4include")
    )
    copies["usr/local/share/p4c/p4include"] = next(each for each in includes if each.exists()).resolve()
    for module in ("bm_runtime", "sswitch_runtime"):
        found = next(programs[-1].parents[1].glob(f"**/python3*/*-packages/{module}"))
        copies[f"usr/local/lib/{python}/site-packages/{module}"] = found
    links = {"usr/local/p4include": "share/p4c/p4include"}  # For a p4c that was built for another prefix.
    return archive(
        folder, [base, layer(folder / "p4.tar", copies, links=links)], ["LD_LIBRARY_PATH=/usr/local/lib"]
    )


def pack(folder, layers, env=(), architecture=ARCHITECTURE):
    """An OCI layout. Returns its name for skopeo, and the image's digest."""
    blobs = folder / "blobs/sha256"
    blobs.mkdir(parents=True)

    def blob(kind, source):
        if isinstance(source, dict):
            (path := folder / "new").write_text(json.dumps(source))
        else:
            (path := folder / "new").symlink_to(source)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        size = path.rename(blobs / digest).stat().st_size
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": size}

    parts = [blob("layer.v1.tar", each) for each in layers]
    files = {"type": "layers", "diff_ids": [each["digest"] for each in parts]}
    config = {"architecture": architecture, "os": "linux", "config": {"Env": list(env)}, "rootfs": files}
    content = {
        "mediaType": f"{_OCI}.manifest.v1+json",
        "config": blob("config.v1+json", config),
        "layers": parts,
    }
    manifest = blob("manifest.v1+json", {"schemaVersion": 2, **content})
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}", manifest["digest"]


def archive(folder, layers, env):
    """Returns the image's name, and its digest."""
    _, digest = pack(folder / "layout", layers, env)
    run("tar", "--dereference", "-cf", folder / "image.tar", "-C", folder / "layout", ".")
    return f"oci-archive:{folder}/image.tar", digest


def with_swx(folder):
    return archive(folder, [base_layer(folder), swx_layer(folder)], SWX_ENV)


class Registry:
    def __init__(self, folder, address):
        self.folder, self.address = folder, address

    def push(self, name, layers, **options):
        """Returns the image's name, and its digest."""
        with TemporaryDirectory() as folder:
            source, digest = pack(Path(folder), layers, **options)
            flags = ["--preserve-digests", "--dest-tls-verify=false", f"--dest-creds={USER}:{PASSWORD}"]
            run("skopeo", "copy", *flags, source, f"docker://{self.address}/{name}")
        return f"{self.address}/{name}", digest

    def requests(self, kind):
        """How many GETs of manifests or of blobs it has had."""
        return len(re.findall(rf'"GET /v2/\S+/{kind}/', (self.folder / "log").read_text()))


@contextmanager
def registry(folder, with_login=False, host="127.0.0.1"):
    server = CACHE / "registry/usr/bin/docker-registry"
    with prerequisites.cache_lock("test-images"), TemporaryDirectory() as download:
        if not server.exists():  # To install the package would start a server on this machine.
            CACHE.mkdir(parents=True, exist_ok=True)
            run("apt-get", "download", "-qq", "docker-registry", cwd=download)
            run("dpkg", "--extract", *Path(download).glob("*.deb"), server.parents[2])
    folder.mkdir(exist_ok=True)
    port = free_port()
    config = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "http": {"addr": f"{host}:{port}"},
    }
    if with_login:
        (folder / "users").write_text(
            f"{USER}:{bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()}\n"
        )
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    (folder / "config.yml").write_text(json.dumps(config))

    def listens():
        with socket.socket() as client:
            return client.connect_ex((host, port)) == 0

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([server, "serve", folder / "config.yml"], stdout=log, stderr=log) as process,
    ):
        try:
            until(listens)
            yield Registry(folder, f"{host}:{port}")
        finally:
            process.kill()
