"""`p4fleet status -o dot`: programs, linked pods and links for Graphviz, in a box for each node."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from p4fleet_api.resources.link import End, P4Link
from p4fleet_api.resources.program import P4Program


@dataclass(frozen=True)
class _Vertex:
    label: str
    shape: str
    node: str | None
    is_well: bool


def dot(programs: list[P4Program], links: list[P4Link]) -> str:
    by_node = defaultdict(list)
    for name, vertex in _vertices(programs, links).items():
        attributes = _attributes(vertex.is_well, label=vertex.label, shape=vertex.shape)
        by_node[vertex.node or ""].append(f"{_quoted(name)} {attributes}")
    lines = ["edge [fontsize=10, minlen=2]", *by_node.pop("", [])]
    for node, vertices in sorted(by_node.items()):
        # Graphviz draws a box only around a subgraph whose name begins so.
        lines += [f"subgraph {_quoted(f'cluster_{node}')} {{", f"  label={_quoted(node)}"]
        lines += [*(f"  {each}" for each in vertices), "}"]
    return "\n  ".join(["graph p4fleet {", *lines, *_edges(links)]) + "\n}"


def _vertices(programs: list[P4Program], links: list[P4Link]) -> dict[str, _Vertex]:
    """A link's end is drawn even if it is missing."""
    vertices = {}
    namespaces = {each.metadata.namespace for each in programs} | {each.metadata.namespace for each in links}

    def label(namespace: str, name: str | None) -> str:
        return f"{namespace}/{name}" if len(namespaces) > 1 else str(name)

    for link in links:
        namespace = link.metadata.namespace
        for end, found in zip_longest(link.spec.ends, link.status.ends):
            name, node = _name_of(namespace, end), found.node if found else None
            if node or name not in vertices:
                shape = "ellipse" if end.pod else "box"
                vertices[name] = _Vertex(label(namespace, end.pod or end.program), shape, node, bool(node))
    for program in programs:
        namespace, name, status = program.metadata.namespace, program.metadata.name, program.status
        vertex = _Vertex(label(namespace, name), "box", status.node, status.phase == "Running")
        vertices[_name_of(namespace, End(program=name))] = vertex
    return vertices


def _edges(links: list[P4Link]) -> Iterator[str]:
    for link in links:
        names = (_quoted(_name_of(link.metadata.namespace, end)) for end in link.spec.ends)
        tail, head = (end.address or end.interface or str(end.port) for end in link.spec.ends)
        yield f"{' -- '.join(names)} {_attributes(link.is_ready, taillabel=tail, headlabel=head)}"


def _name_of(namespace: str, end: End) -> str:
    return f"{namespace}/pod/{end.pod}" if end.pod else f"{namespace}/p4program/{end.program}"


def _attributes(is_well: bool, **given: str) -> str:
    given |= {} if is_well else {"color": "red", "style": "dashed"}
    return f"[{', '.join(f'{key}={_quoted(value)}' for key, value in given.items())}]"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
