"""The words of a t4p4s command line and of its .cfg files. No word is ever ignored."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence

from p4fleet_agent.targets.base import refused

_PASSED_ON = ("model", "vsn", "dbg", "stats", "x_*", "async", "tablemax", "lto", "vethmode", "ctr", "ctrcfg")
_PHASES = ("p4", "c", "run")
_FIELDS = {
    "cores": "resources.cores",
    "ports": "portCount or ports",
    "hugemb": "resources.hugepages",
    "hugepages": "resources.hugepages",
}
# What examples.cfg says about the machine rather than about the program.
_OF_THE_MACHINE = {*_FIELDS, "arch", "noeal"}
_FOR_RUN = ("ealopts", "cmdopts")
_EXAMPLE = re.compile(r"(?P<colons>::?)(?P<name>\w[\w.-]*)", re.ASCII)


def name_of(word: str) -> str:
    return re.split(r"\+?=", word, maxsplit=1)[0]


def example_in(words: Sequence[str]) -> str | None:
    names = [match["name"] for match in map(_EXAMPLE.fullmatch, words) if match]
    if len(names) > 1:
        raise refused(f"it names {len(names)} examples; keep one")
    return names[0] if names else None


def checked(words: Sequence[str], extra: Collection[str]) -> Iterator[str]:
    """The words to pass on."""
    for word in words:
        name = name_of(word)
        if example := _EXAMPLE.fullmatch(word):
            yield from ["dbg"] if example["colons"] == "::" else []
        elif word in _PHASES:
            continue
        elif name in _FIELDS:
            raise refused(f'"{word}" is the node\'s to choose; set spec.{_FIELDS[name]} instead')
        elif name in extra and not re.search(r"\s", word):
            yield word
        elif re.search(r"\.p4(_14)?$", word):
            raise refused(f'remove "{word}" and give the program as spec.source; p4fleet adds its file')
        elif name not in _PASSED_ON and not re.fullmatch(r"x_\w+", name):
            allowed = ", ".join([*_PASSED_ON, *sorted(extra), *_PHASES, ":EXAMPLE"])
            raise refused(f'"{word}" is not allowed; the allowed words are {allowed}')
        elif name == "ctrcfg":
            if not re.fullmatch(r"ctrcfg\+?=(\./)?\w[-\w./]*", word, re.ASCII) or ".." in word:
                raise refused(
                    f'"{word}" must name one file of the source, or a relative path in the checkout'
                )
            yield word.replace("=./", "=")
        elif not re.fullmatch(r"\w+(=[\w-]+)?", word, re.ASCII):
            raise refused(
                f'"{word}" must be {name} or {name}=VALUE, with only letters, digits, - and _ in the value'
            )
        else:
            yield word


def controller_in(options: Sequence[str]) -> str | None:
    """The one of t4p4s's own controllers that is asked for. The last word wins."""
    name = next((word.partition("=")[2] for word in reversed(options) if name_of(word) == "ctr"), "off")
    return None if name == "off" else name or "on"


def controller_files_in(options: Sequence[str]) -> list[str]:
    files: list[str] = []
    for word in options:
        if name_of(word) == "ctrcfg":
            files = [*(files if "+=" in word else []), word.partition("=")[2]]
    return files


def from_examples_cfg(text: str, example: str) -> list[str]:
    """The compile and controller options that the checkout gives this name."""
    lines = [line.partition(";")[0].split() for line in text.splitlines()]

    def given_to(*names: str) -> list[str]:
        return [word for line in lines if line and line[0] in names for word in line[1:]]

    own = given_to(example, f"{example}@std")
    words = [word for each in own for word in (given_to(each) if each.startswith("@") else [each])]
    return [word for word in words if name_of(word) not in _OF_THE_MACHINE]


def relevant_rules(text: str, options: Sequence[str]) -> str:
    """opts_dpdk.cfg without the rules that cannot fire: t4p4s.sh starts several processes for each line."""
    rules = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith(";")]
    parts = [re.fullmatch(r"\s*([\w.-]+)(=\S+)?\s*->\s*([\w.-]+).*", rule) for rule in rules]
    if not all(parts):
        return text
    given = {name_of(option): option for option in [*options, "variant=std"]}
    assigned: set[str] = set()  # By the rules so far: t4p4s.sh reads them once, in order.
    kept = []
    for rule, variable, value, target in (part.group(0, 1, 2, 3) for part in parts if part):
        matches = variable in given and (
            value is None or variable + value in (given[variable], f"{given[variable]}=on")
        )
        if (matches or variable in assigned) and target not in _FOR_RUN:
            assigned.add(target)
            kept.append(rule)
    return "".join(f"{rule}\n" for rule in _joined(kept))


def for_compiler(program: str, rules: str, options: Sequence[str]) -> str:
    """What t4p4s.sh will most likely tell its compiler, by the relevant rules. native/shortcuts.bash makes sure."""
    versions = ["14" if program.endswith("_14") else "16"]
    versions += [word.partition("=")[2] for word in options if name_of(word) == "vsn"]
    return " ".join([*re.findall(r"-> p4opts \+= (.*)", rules), program, "--p4v", versions[-1]])


def _joined(rules: Sequence[str]) -> Iterator[str]:
    """Neighbours that append to one list on one condition become one rule."""
    for _, group in itertools.groupby(rules, lambda rule: rule.partition(" += ")[0].split()):
        first, *others = group
        yield " ".join([first, *(each.partition(" += ")[2] for each in others)]).rstrip()
