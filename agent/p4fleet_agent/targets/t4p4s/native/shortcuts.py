"""Saves time in t4p4s's compiler. What it generates does the same with or without this."""

from __future__ import annotations

import functools
import gc
import importlib
import re
from collections.abc import Callable
from pathlib import Path

import compiler
import compiler_common
import compiler_load_p4
import hlir16.hlir_attrs
from tree import Tree, items, kind


def skip_needless_work() -> None:
    gc.disable()  # The tree lives until the end.
    compiler_load_p4.write_cache = lambda *_: None  # No later compile has this build folder.


def keep_order() -> None:
    """t4p4s lists registers and counters in the order of their addresses, so ccache would hit only by chance."""
    hlir16.hlir_attrs.unique_list = compiler_common.unique_everseen


def prepare_generator(write_codegen: Callable[[], None] = compiler.generate_desugared_py) -> None:
    """t4p4s translates its templates to Python for each compile. That needs no program, so p4test runs meanwhile."""
    write_codegen()
    importlib.import_module("utils.codegen")
    compiler.translate_file_contents = functools.cache(compiler.translate_file_contents)
    compiler.compile = functools.cache(compile)
    for template in Path(compiler.args["compiler_files_dir"]).rglob("*.[ch].py"):
        output = str(Path(compiler.args["desugared_path"], template.name))
        code = compiler.translate_file_contents(str(template), output, template.read_text(), relpath="src/")
        compiler.compile(code, output, "exec")
        compiler_common.file_indentation_level = 0


def number_hidden_declarations(path: Path) -> None:
    """In p4test's JSON, each run of a control's statements is an action and a table that are named by their line.

    Those names are in headers that every C file includes, so one more line would compile all of them again.
    """
    actions = [
        each["name"]
        for each in Tree(path).nodes
        if kind(each) == "P4Action"
        and [annotation["name"] for annotation in items(each["annotations"]["annotations"])] == ["hidden"]
        and each["name"][-1].isdigit()
    ]
    names = {
        f': "{prefix}{name}"': f': "{prefix}p4fleet_act{number}"'
        for number, name in enumerate(actions)
        for prefix in ("", "tbl_")
    }
    path.write_text(re.sub(r': "\w+"', lambda found: names.get(found[0], found[0]), path.read_text()))
