"""Goes through a program once: finds what t4p4s cannot do, and makes the C of what it can."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import architectures
from blocks import Block, as_table
from expressions import Expressions
from storage import Storage
from tables import Table
from tree import Node, Tree, Unsupported, items, kind, locals_of, place_of

_HERE = Path(__file__).parent
_OPTIONAL = ("CLONE", "AGAIN", "TRUNCATE", "TIME")


class Program:
    def __init__(self, tree: Tree) -> None:
        self.findings: list[dict[str, str]] = []
        self.tables: list[Table] = []  # Those that t4p4s is to hold.
        self._tree = tree
        self._storage = Storage(tree)
        self._functions: list[str] = []
        self._layouts: list[dict[str, Any]] = []
        self._key_parts: list[str] = []
        self._default_lines: list[str] = []
        self._extracted: list[str] = []
        self._changed: set[str] = set()
        self._by_egress_port = architectures.chooses_by_egress_port(tree)
        self.architecture = architectures.BY_PACKAGE.get(tree.architecture)
        if not self.architecture:
            self._report(f"the architecture {tree.architecture}", tree.main)
            return
        for what, node in architectures.psa_copies(tree):
            self._report(what, node)
        for (stage, roles), node in zip(self.architecture.stages.items(), tree.blocks(tree.main)):  # noqa: B905
            with self._reporting(node):
                expressions = Expressions(tree, self._storage, node, roles.split())
                self._add_block(Block(expressions, stage, self._by_egress_port, self._report), stage)

    def _report(self, what: str, node: Node) -> None:
        self.findings.append({"what": what, "place": place_of(node)})

    @contextmanager
    def _reporting(self, node: Node) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            self._report(str(error), node)
        except (LookupError, TypeError):
            traceback.print_exc()
            self._report("a construct that p4fleet cannot read", node)

    def _add_block(self, block: Block, stage: str) -> None:
        for each in locals_of(block.node):
            if kind(each) == "P4Table":
                self._add_table(block, Table(self._tree, block.node, each))
        if stage == "ingress" and self.architecture is architectures.V1MODEL:
            self._functions.append(block.preserving_function())
        if stage in ("parser", "ingress_parser"):
            self._extracted = block.headers_given_to("extract")
        elif stage == "ingress" or (stage == "egress" and self.architecture is architectures.V1MODEL):
            self._changed.update(block.changed_headers())
        if stage in ("deparser", "ingress_deparser") and self._counts_on_its_frame_staying(block):
            self._functions.append(block.function_that_emits(self._extracted))
        else:
            self._functions.append(block.function())

    def _counts_on_its_frame_staying(self, deparser: Block) -> bool:
        """t4p4s by itself changes a frame in place, and so several of its examples leave headers out of their deparser."""
        emitted, extracted = set(deparser.headers_given_to("emit")), set(self._extracted)
        forgets = not emitted or bool(self._changed & extracted - emitted)
        return self._by_egress_port and forgets and emitted <= extracted

    def _add_table(self, block: Block, table: Table) -> None:
        """One that is not supported misses and does nothing, for a program that is run despite that."""
        functions = [as_table(table, "return (struct applied){false, -1};")]
        with self._reporting(table.node):
            table.check()
            made = [*map(block.action_function, table.actions()), block.table_function(table)]
            if not table.is_just_a_call:
                layout, parts, default = table.layout(), block.key_parts(table), table.default_line()
                self._layouts.append(layout)
                self._key_parts.append(f"[TABLE_{table.symbol}] = {parts},")
                self._default_lines.append(f"[TABLE_{table.symbol}] = {json.dumps(default)},")
                self.tables.append(table)
            functions = made
        self._functions += [each for each in functions if each not in self._functions]

    def verdict(self) -> str:
        return json.dumps({"findings": self.findings})

    def layout(self) -> str:
        """What the agent must know beyond the P4Info."""
        headers = [
            {field["name"]: self._tree.field_width(field) for field in items(each["fields"])}
            for each in self._tree.declared.values()
            if kind(each) == "Type_Header"
        ]
        return json.dumps(
            {
                "byEgressPort": self._by_egress_port,
                "tables": self._layouts,
                "arrays": self._storage.symbols,
                "digests": self._storage.digests,
                "headers": headers,
            }
        )

    def header(self) -> str:
        """What glue.c must know. An edit of statements leaves it as it is, and so compiles only the pipeline."""
        with_cells = [each for each in self.tables if each.has_cells]
        lines = [
            "#pragma once",
            f"#define FOR_EACH_TABLE(X) {' '.join(f'X({each.symbol})' for each in self.tables)}",
            f"#define FOR_EACH_TABLE_WITH_CELLS(X) {' '.join(f'X({each.symbol})' for each in with_cells)}",
            f"#define KEY_PARTS {' '.join(self._key_parts)}",
            f"#define DEFAULT_LINES {' '.join(self._default_lines)}",
        ]
        if any(kind(each) == "Annotation" and each["name"] == "atomic" for each in self._tree.nodes):
            lines.append("#define ATOMIC")
        return "".join(f"{line}\n" for line in lines) + self._storage.shared()

    def pipeline(self) -> str:
        assert self.architecture
        constants = {f"USES_{each}": each in self._storage.uses for each in _OPTIONAL}
        constants["BY_EGRESS_PORT"] = self._by_egress_port
        return "".join(
            [
                f'#include "gen_include.h"\n#include "dataplane_impl.h"\n#include "{_HERE}/glue.h"\n',
                *(f"enum {{ {name} = {value:d} }};\n" for name, value in constants.items()),
                f"enum {{ EMITTED_BYTES = {self._storage.emitted_bytes} }};\n",
                self._storage.of_a_frame(),
                f'#include "{_HERE}/frame.h"\n',
                *self._functions,
                f'#include "{_HERE}/{self.architecture.pipeline}"\n',
            ]
        )
