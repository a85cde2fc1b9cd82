import asyncio

import pytest
from kubernetes.aio.config.config_exception import ConfigException

from p4fleet_api.kube.login import Login
from p4fleet_api.kube.proxy import proxy_for

CONFIG = """
clusters: [{name: NAME, cluster: {server: "https://NAME.invalid"}}]
users: [{name: NAME, user: {token: secret}}]
contexts: [{name: NAME, context: {cluster: NAME, user: NAME, namespace: NAME}}]
current-context: NAME
"""


def logged_in(folder, *texts):
    paths = [folder / str(n) for n in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    login = Login(":".join(map(str, paths)), None)
    asyncio.run(login.log_in())
    return login


def test_of_several_files_one_may_be_empty_and_the_first_current_context_wins(tmp_path):
    login = logged_in(tmp_path, "", CONFIG.replace("NAME", "one"), CONFIG.replace("NAME", "two"))
    assert (login.server, login.namespace) == ("https://one.invalid", "one")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "just text",
        "clusters: 5",
        CONFIG.replace("https://", ""),
        CONFIG.replace("token: secret", 'token: "a\\nb"'),
        CONFIG.replace("token: secret", "tokenFile: absent"),
        CONFIG.replace("token: secret", "exec: {apiVersion: v1, command: 'false'}"),
        CONFIG.replace("server:", "certificate-authority-data: AAAA, server:"),
        CONFIG.replace("server:", "proxy-url: 'socks5://127.0.0.1', server:"),
    ],
    ids=range(10),
)
def test_a_kubeconfig_that_cannot_be_used_is_said_to_be_so(tmp_path, text):
    with pytest.raises(ConfigException):
        logged_in(tmp_path, text)


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("api.corp.invalid", "other.invalid", True),
        ("api.corp.invalid", "a, .corp.invalid", False),
        ("api.corp.invalid", "*.corp.invalid", False),
        ("api.corp.invalid", "api.corp.invalid:6443", False),
        ("api.corp.invalid", "*", False),
        ("10.96.0.1", "10.96.0.0/12", False),
        ("10.96.0.1", "10.0.0.0/16", True),
        ("127.0.0.1", "", False),
        ("[::1]", "", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy_means_what_it_means_to_kubectl(monkeypatch, host, no_proxy, is_proxied):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(f"https://{host}:6443", None) == ("http://proxy.invalid:3128" if is_proxied else None)
