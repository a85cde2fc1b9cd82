"""Runs t4p4s's compiler, in the sandbox, for the tables. The pipeline's code is ours.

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
import shortcuts
import skeleton
from describe import Program
from tree import Tree

OUTPUT = Path("/output")
_PIPELINE = (
    "dataplane_key.c.py"  # t4p4s's build has a fixed list of files, so ours takes the place of this one.
)
_UNUSED = (
    _PIPELINE,
    *(f"dataplane{each}.c.py" for each in ("", "_deparse", "_smem", "_table_default_entry", "_update")),
    *(
        f"{each}.c.py"
        for each in ("common", "hdr_fld", "hdr_fld_sprintf", "parser", "parser_generate_states")
    ),
    *(f"multi_{each}.c.py" for each in ("actions", "dataplane", "parser")),
    *("dpdkx_gen_extern.c.py", "dpdkx_gen_extern.h.py", "dpdkx_v1model_log_tuple.c.py"),
)
# These have miscompiled programs, or would refuse some. The C compiler optimises in their place.
_LEFT_OUT = "Predication,GlobalCopyPropagation,PassRepeated,P4::HSIndexSimplifier,ReplaceSelectRange,CompileTimeOperations"
_UNFOLD = '. /tools/p4c/native/passes.sh && write_unfolded "$@"'
program: Program
keys: dict[str, tuple[str, int]] = {}  # For each table, its kind of lookup and the bytes of its key.


class P4Test:
    """Stands in for the subprocess module, through which hlir16 runs p4test."""

    @staticmethod
    def call(command: list[str]) -> int:
        whole = [os.environ["P4FLEET_P4TEST"], *command[1:]]  # hlir16 knows only a build tree's.
        command = [*whole, "--excludeMidendPasses", _LEFT_OUT, "--pp", "/tmp/printed.p4"]
        described = [*command, "--p4runtime-files", str(OUTPUT / "p4info.json")]
        with subprocess.Popen(described, stderr=subprocess.PIPE, text=True) as first:
            shortcuts.prepare_generator(_UNUSED)
            _, said = first.communicate()
        if first.returncode == 0:
            sys.stderr.write(said)
        elif code := subprocess.call(command):  # P4Runtime cannot describe every valid program.
            return code
        else:
            print(f"The program has no P4Info, so it takes no entries:\n{said}")
        subprocess.call(["sh", "-c", _UNFOLD, "sh", *whole])
        take_over(Path(command[command.index("--toJSON") + 1]))
        return 0


def take_over(tree_file: Path) -> None:
    """Makes our code of p4test's tree, and leaves t4p4s a skeleton in its place."""
    global program
    (OUTPUT / "verdict.json").write_text("{}")  # From here on, a failure is not the program's.
    tree = Tree(tree_file)
    program = Program(tree)
    (OUTPUT / "verdict.json").write_text(program.verdict())
    if not program.architecture or (program.findings and "P4FLEET_DESPITE_FINDINGS" not in os.environ):
        print("The program is refused, so it is not compiled further.", flush=True)
        os._exit(1)
    (OUTPUT / "layout.json").write_text(program.layout())
    Path(compiler.args["generated_dir"], "p4fleet_program.h").write_text(program.header())
    keys.update({each.symbol: (each.lookup, each.key_bytes) for each in program.tables})
    tree_file.write_text(skeleton.text_of(tree, program.tables))


def repaired(text: str) -> str:
    """The skeleton's tables have no keys, so they get their kind and size here."""

    def with_key(found: re.Match[str]) -> str:
        lookup, size = keys[found[2]]
        return f"{found[1]},{lookup},{found[3]},{size},"

    text = re.sub(r"(TABLE_CONFIG_ENTRY_DEF\((\w+),.*),exact,(true|false),0,", with_key, text)
    text = text.replace("extern char* action_", "extern const char* action_")  # For compiling as one unit.
    # Only a NUMA node with one of the switch's cores has tables.
    return re.sub(r"\bstate\[(0|SOCKET0)\]", "state[rte_lcore_to_socket_id(0)]", text)


def generate_file(name: str, path: str, generate: Any = compiler.generate_desugared_c) -> None:
    output = Path(compiler.args["generated_dir"], name.removesuffix(".py"))
    if name in _UNUSED:
        output.write_text(program.pipeline() if name == _PIPELINE else "")
        return
    generate(name, path)
    if output.exists():
        compiler.write_file(str(output), repaired(output.read_text()))


hlir16.hlir.subprocess = P4Test
compiler.generate_desugared_py = lambda: None  # shortcuts.prepare_generator has done that.
compiler.generate_desugared_c = generate_file
shortcuts.skip_needless_work()
compiler.main()
