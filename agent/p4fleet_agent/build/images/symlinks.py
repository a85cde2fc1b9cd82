"""An image's symbolic links are meant for a root of its own. On the host, some would lead to the host's files."""

from collections.abc import Mapping

_MAX_HOPS = 40  # As in Linux.


def confined(links: Mapping[str, str]) -> dict[str, str]:
    """New targets for those that would. Each leads to the same file of the image, wherever that is unpacked.

    `links` go from a path without a leading slash to a target.
    """
    mended = {}
    for path, target in links.items():
        end, strays = _follow(path, links)
        if strays or target.startswith("/"):
            mended[path] = "../" * path.count("/") + (path if end is None else end or ".")
    return mended


def _follow(path: str, links: Mapping[str, str]) -> tuple[str | None, bool]:
    """Where it ends, or None in a loop; and whether it has asked for the parent of the root."""
    done: list[str] = []
    ahead, hops, strays = path.split("/"), 0, False
    while ahead:
        part = ahead.pop(0)
        if part == "..":
            strays |= not done
            done = done[:-1]
        elif (target := links.get("/".join([*done, part]))) is not None:
            if (hops := hops + 1) > _MAX_HOPS:
                return None, strays
            done, ahead = [] if target.startswith("/") else done, [*target.split("/"), *ahead]
        elif part not in ("", "."):
            done.append(part)
    return "/".join(done), strays
