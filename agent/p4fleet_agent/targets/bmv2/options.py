"""A compile line as people paste it, made into the options of p4c-bm2-ss."""

import re
from collections.abc import Sequence

from p4fleet_agent.targets import base

_WITH_VALUE = ("--target", "--arch", "--std", "--p4v", "--maxErrorCount", "-D", "-U", "-I")
_FLAGS = (
    *("--Wdisable", "--Wwarn", "--Werror", "--loopsUnroll", "--parser-inline-opt", "--ndebug"),
    "--emit-externs",
)
# p4fleet names the files itself.
_OUTPUTS = ("-o", "--output", "--p4runtime-files", "--p4runtime-file", "--p4runtime-format")
_SHORT = {"-b": "--target", "-a": "--arch", "-x": "--std"}  # As the p4c driver has them.
_ONLY = {"--target": "bmv2", "--arch": "v1model"}


def checked(compiler: str, words: Sequence[str], extra: frozenset[str]) -> tuple[str, ...]:
    """Leaves out what changes nothing, so that lines that differ only in that share an artifact."""
    rest, options = list(words), []
    while rest:
        word = rest.pop(0)
        is_joined = word[:2] in ("-D", "-U", "-I")
        option, value = (word[:2], word[2:]) if is_joined else word.partition("=")[::2]
        option = _SHORT.get(option, option)
        if option in extra:
            takes_next = not value and rest and not rest[0].startswith("-") and not _is_source(rest[0])
            options += [word, rest.pop(0)] if takes_next else [word]
        elif option in _FLAGS:
            options.append(_plain(word))
        elif option in (*_WITH_VALUE, *_OUTPUTS):
            if not value and (not rest or rest[0].startswith("-")):
                raise base.refused(f"{word} needs a value")
            options += _with_value(option, value or rest.pop(0))
        elif not _is_source(word):
            allowed = ", ".join([*_WITH_VALUE, *_FLAGS, *sorted(extra)])
            raise base.refused(
                f'"{word}" is not allowed; {compiler} takes {allowed}, and p4fleet adds the files'
            )
    return tuple(options)


def _is_source(word: str) -> bool:
    return not word.startswith("-") and word.endswith((".p4", ".p4_14", ".p4_16"))


def _with_value(option: str, value: str) -> list[str]:
    if option in _ONLY and value != _ONLY[option]:
        raise base.refused(
            f"{option} {value} is not BMv2's simple_switch, which is {option} {_ONLY[option]}; "
            "for the PSA or the PNA, use p4c-dpdk"
        )
    if option in (*_ONLY, *_OUTPUTS):
        return []
    if option in ("--std", "--p4v"):
        if not (version := re.fullmatch(r"(?:p4[-_])?(14|16)", value, re.IGNORECASE)):
            raise base.refused(f"{option} must be p4-14 or p4-16")
        return ["--std", "p4-14"] if version[1] == "14" else []
    return [option, _plain(value)] if option.startswith("--") else [option + _plain(value)]


def _plain(word: str) -> str:
    if not re.fullmatch(r"[-\w.,=/]+", word, re.ASCII):  # p4c hands macros and folders to a shell.
        raise base.refused(f'"{word}" may have only letters, digits and - _ . , = /')
    return word
