"""The chart, the alert rules and the images, as far as they can be judged without a node."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from p4fleet_agent.settings import Settings
from p4fleet_cli.local import binaries
from tests.cluster.chart import CHART, helm
from tests.cluster.prepare import CACHE, PROMTOOL, ROOT


def by_name(text):
    text = text.replace("\n\n", "\n")  # kustomize doubles the line breaks in a folded CEL expression.
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in yaml.safe_load_all(text) if each}


def rendered(*arguments, chart=CHART, **values):
    return by_name(helm("template", "p4fleet", chart, *arguments, values=values))


def kustomized(folder):
    return by_name(subprocess.check_output([binaries.folder() / "kubectl", "kustomize", folder], text=True))


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def test_the_chart_installs_what_kustomize_does_and_keeps_the_crds():
    wanted = kustomized(ROOT / "deploy")
    for name, each in wanted.items():
        if name.startswith("CustomResourceDefinition/"):
            each["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"

    assert rendered() == wanted
    assert rendered(controller={"handOff": True}) == wanted | kustomized(ROOT / "deploy/hand-off")


def test_a_manifest_that_is_added_to_deploy_is_in_the_packaged_chart(tmp_path):
    for folder in ("deploy", "crds/p4fleet_api/manifests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    (tmp_path / "deploy/new.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
    with (tmp_path / "deploy/kustomization.yaml").open("a") as listing:
        listing.write("- new.yaml\n")

    helm("package", tmp_path / "deploy/chart", "--destination", tmp_path)

    assert rendered(chart=next(tmp_path.glob("*.tgz"))).keys() == {*rendered(), "ConfigMap/new"}


def test_the_releases_own_namespace_is_left_to_helm():
    assert rendered().keys() - rendered("--namespace=p4fleet-system").keys() == {"Namespace/p4fleet-system"}


def test_values_reach_the_pods_and_the_agent_reads_its_settings():
    agent = {
        "image": {"repository": "registry.example:5000/agent", "tag": 20261227},
        "nodeSelector": {"role": "edge"},
        "tolerations": [],
        "ports": ["eth1", "0000:03:00.0"],
        "toolchains": ["p4lang/p4c", "oci-archive:/srv/t4p4s.tar"],
        "env": {"HTTPS_PROXY": "http://proxy:3128"},
        "settings": {"cpus": [2, 3], "cache-size": 4_000_000_000, "source-roots": ["/srv/it's $HOME"]},
    }
    controller = {"replicas": 1, "resources": {"limits": {"memory": "1Gi"}}}
    streams = {"subjects": [{"kind": "Group", "name": "students"}]}
    objects = rendered(agent=agent, controller=controller, imagePullSecrets=["login"], streams=streams)

    assert objects["RoleBinding/p4fleet-stream-proxy"]["subjects"] == streams["subjects"]
    pod = pod_of(objects["DaemonSet/p4fleet-agent"])
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"role": "edge"}, [])
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert pod["containers"][0]["image"] == "registry.example:5000/agent:20261227"
    settings = Settings(_cli_parse_args=pod["containers"][0]["args"])
    assert (settings.ports, settings.cpus) == (("eth1", "0000:03:00.0"), (2, 3))
    assert (settings.cache_size, settings.source_roots) == (4_000_000_000, ("/srv/it's $HOME",))
    assert (settings.toolchains, settings.image_pull_secrets) == (tuple(agent["toolchains"]), ("login",))
    assert {"name": "HTTPS_PROXY", "value": "http://proxy:3128"} in pod["containers"][0]["env"]
    deployment = objects["Deployment/p4fleet-controller"]
    assert deployment["spec"]["replicas"] == 1
    assert pod_of(deployment)["containers"][0]["resources"] == controller["resources"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"agent": {"port": ["eth1"]}}, "port"),
        ({"agent": {"nodeSelector": {"edge": True}}}, "string"),
        ({"agent": {"settings": {"http-port": 9000}}}, "agent.settings.http-port cannot be set"),
        ({"controller": {"replicas": 0}}, "replicas"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, said):
    with pytest.raises(ValueError, match=said):
        rendered(**values)


def test_the_monitor_selects_both_kinds_of_pod_and_the_rule_holds_the_alerts():
    objects = rendered(prometheus={"podMonitor": True, "rules": True, "labels": {"release": "mine"}})
    monitor, rule = objects["PodMonitor/p4fleet"], objects["PrometheusRule/p4fleet"]

    assert rule["spec"] == yaml.safe_load((CHART / "alerts.yaml").read_text())
    assert monitor["metadata"]["labels"] == rule["metadata"]["labels"] == {"release": "mine"}
    (selector,) = monitor["spec"]["selector"]["matchExpressions"]
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    for workload in (objects["DaemonSet/p4fleet-agent"], objects["Deployment/p4fleet-controller"]):
        assert workload["spec"]["template"]["metadata"]["labels"][selector["key"]] in selector["values"]
        assert endpoint["port"] in [port["name"] for port in pod_of(workload)["containers"][0]["ports"]]


def test_each_alert_fires_on_its_fault_and_on_nothing_else():
    subprocess.run([PROMTOOL, "check", "rules", CHART / "alerts.yaml"], check=True)
    subprocess.run([PROMTOOL, "test", "rules", Path(__file__).with_name("alerts.yaml")], check=True)


def test_the_alerts_use_only_public_metrics():
    used = set(re.findall(r"p4fleet_\w+", (CHART / "alerts.yaml").read_text()))
    assert used <= set(re.findall(r"p4fleet_\w+", (ROOT / "docs/commands.md").read_text()))


@pytest.mark.parametrize(("part", "megabytes"), [("controller", 250), ("agent", 550)])
def test_an_image_stays_small(part, megabytes):
    assert (CACHE / f"{part}.tar").stat().st_size < megabytes * 1e6
