"""Which proxy leads to the API server, by kubectl's rules.

aiohttp's `trust_env` would send loopback through it too, knows no networks in NO_PROXY, and reads ~/.netrc.
"""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib import request

from yarl import URL


def proxy_for(server: str, configured: str | None) -> str | None:
    """Raises ValueError for one that cannot be used."""
    url, proxies = URL(server), request.getproxies_environment()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f'its server is "{server}"; write it as https://HOST:PORT')
    proxy = configured or (None if _is_exempt(url, proxies.get("no", "")) else proxies.get(url.scheme))
    if not proxy:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if (scheme := URL(proxy).scheme) not in ("http", "https"):
        raise ValueError(f"its proxy speaks {scheme}; use an HTTP proxy, or name the server in NO_PROXY")
    return proxy


def _is_exempt(url: URL, no_proxy: str) -> bool:
    exempt = ["localhost", "127.0.0.0/8", "::1", *(each.strip() for each in no_proxy.split(","))]
    for each in exempt:
        with suppress(ValueError):
            if each == "*" or ip_address(str(url.host)) in ip_network(each, strict=False):
                return True
    names = {"no": ",".join(each.removeprefix("*") for each in exempt)}
    return bool(vars(request)["proxy_bypass_environment"](f"{url.host}:{url.port}", names))
