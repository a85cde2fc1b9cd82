"""Runs t4p4s's compiler, in the sandbox, with our repairs of what it generates.

This and the modules beside it run on the node's Python, which may be as old as t4p4s allows: 3.9.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path.insert(1, "src")

import compiler
import hlir16.hlir
import hlir16.hlir_attrs
import shortcuts
from describe import Program
from tree import Tree

OUTPUT = Path("/output")
_WITH_OUR_CODE = ("dataplane_key.c.py", "multi_actions.c.py", "multi_dataplane.c.py", "parser.c.py")
# What a repaired program has no use for. They fail on many programs that are otherwise fine.
_UNUSED = (
    "dataplane_deparse.c.py",
    "dpdkx_gen_extern.c.py",
    "dpdkx_gen_extern.h.py",
    "dpdkx_v1model_log_tuple.c.py",
    "parser_generate_states.c.py",
)
program: Program


class P4Test:
    """Stands in for the subprocess module, through which hlir16 runs p4test."""

    @staticmethod
    def call(command: list[str]) -> int:
        global program
        command = [os.environ["P4FLEET_P4TEST"], *command[1:]]  # hlir16 knows only a build tree's.
        described = [*command, "--p4runtime-files", str(OUTPUT / "p4info.json")]
        with subprocess.Popen(described, stderr=subprocess.PIPE, text=True) as first:
            shortcuts.prepare_generator()
            _, said = first.communicate()
        if first.returncode == 0:
            sys.stderr.write(said)
        elif code := subprocess.call(command):  # P4Runtime cannot describe every valid program.
            return code
        else:
            print(f"The program has no P4Info, so it takes no entries:\n{said}")
        (OUTPUT / "verdict.json").write_text("{}")  # From here on, a failure is not the program's.
        tree = Path(command[command.index("--toJSON") + 1])
        shortcuts.number_hidden_declarations(tree)
        program = Program(Tree(tree))
        (OUTPUT / "verdict.json").write_text(program.verdict())
        if program.findings and not (program.written_for_t4p4s or "P4FLEET_DESPITE_FINDINGS" in os.environ):
            print("The program is refused, so it is not compiled further.", flush=True)
            os._exit(1)
        return 0


def repair_generator() -> None:
    """In place of writing it, which shortcuts.prepare_generator has done."""
    import utils.codegen as codegen

    def ours_or(original: Any) -> Any:
        return lambda node, *more, **named: program.code.get(node.Node_ID) or original(node, *more, **named)

    codegen.format_statement = ours_or(codegen.format_statement)
    codegen.format_expr = ours_or(codegen.format_expr) if program.is_repaired else codegen.format_expr


def check_headers() -> None:
    """t4p4s extracts them, and our code reads them."""
    for name, size in program.extracted_bytes.items():
        if compiler.hlir.header_instances.get(name).urtype.size != 8 * size:
            print(f"error: t4p4s takes the header {name} to have another size than {size} bytes", flush=True)
            os._exit(1)


def repair_tables() -> None:
    """Their const entries come with the others, from the agent."""
    for table in program.tables:
        own = compiler.hlir.tables.get(table.symbol)
        if table.key_bytes:
            own.matchType.name, own.key_length_bytes = table.lookup, table.key_bytes
        if "entries" in own:
            own.remove_attr("entries")


def repaired(name: str, text: str) -> str:
    text = text.replace("extern char* action_", "extern const char* action_")  # For compiling as one unit.
    # Only a NUMA node with one of the switch's cores has tables.
    text = re.sub(r"\bstate\[(0|SOCKET0)\]", "state[rte_lcore_to_socket_id(0)]", text)
    if name == "controlplane.c.py":  # Its code for ternary tables does not compile.
        text = re.sub(r"(_setup_key\(p4_field_match_ternary_t.*\{\n)(?:.*\n)*?\}", r"\1}", text)
        text = re.sub(
            r"ternary_add_promote\(.*;", 'rte_exit(1, "no controller can fill a ternary table");', text
        )
    if name == "multi_dataplane.c.py":
        for table in (each.symbol for each in program.tables if each.is_counted):
            text = text.replace(
                f" {table}_apply_smems(STDPARAMS_IN)", f" count_hit(pd, TABLE_{table}, entry)"
            )
    if program.is_repaired and name == "multi_dataplane.c.py":
        # For t4p4s, an entry with NoAction is a miss, and a table without a key always hits.
        text = re.sub(r"is_hit = entry->id != \w+;", "is_hit = true;", text)
        text = text.replace("is_hit = true; // empty key", "is_hit = false; // empty key")
    return f'#include "{Path(__file__).parent}/values.h"\n{text}' if name in _WITH_OUR_CODE else text


def generate_file(name: str, path: str, generate: Any = compiler.generate_desugared_c) -> None:
    output = Path(compiler.args["generated_dir"], name.removesuffix(".py"))
    if program.is_repaired and name == "dataplane_key.c.py":
        output.write_text(f'#include "gen_include.h"\n#include "dataplane_impl.h"\n{program.key_functions}')
    elif program.is_repaired and name in _UNUSED:
        output.write_text("")
    else:
        generate(name, path)
    if output.exists():
        compiler.write_file(str(output), repaired(name, output.read_text()))


def generate_files(generate: Any = compiler.generate_files) -> None:
    if program.is_repaired:
        check_headers()
        repair_tables()
    generate()
    Path(compiler.args["generated_dir"], "p4fleet_program.h").write_text(program.header(compiler.hlir))
    (OUTPUT / "layout.json").write_text(program.layout(compiler.hlir))


hlir16.hlir_attrs.table_key_match_order.append("optional")
hlir16.hlir.subprocess = P4Test
compiler.generate_desugared_py = repair_generator
compiler.generate_desugared_c = generate_file
compiler.generate_files = generate_files
shortcuts.skip_needless_work()
shortcuts.keep_order()
compiler.main()
