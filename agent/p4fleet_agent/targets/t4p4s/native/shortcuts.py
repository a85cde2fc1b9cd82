"""Saves time in t4p4s's compiler. What it generates does the same with or without this."""

from __future__ import annotations

import functools
import gc
import importlib
from collections.abc import Callable, Collection
from pathlib import Path

import compiler
import compiler_common
import compiler_load_p4


def skip_needless_work() -> None:
    gc.disable()  # The tree lives until the end.
    compiler_load_p4.write_cache = lambda *_: None  # No later compile has this build folder.


def prepare_generator(
    unused: Collection[str], write_codegen: Callable[[], None] = compiler.generate_desugared_py
) -> None:
    """t4p4s translates its templates to Python for each compile. That needs no program, so p4test runs meanwhile."""
    write_codegen()
    importlib.import_module("utils.codegen")
    compiler.translate_file_contents = functools.cache(compiler.translate_file_contents)
    compiler.compile = functools.cache(compile)
    for template in Path(compiler.args["compiler_files_dir"]).rglob("*.[ch].py"):
        if template.name in unused:
            continue
        output = str(Path(compiler.args["desugared_path"], template.name))
        code = compiler.translate_file_contents(str(template), output, template.read_text(), relpath="src/")
        compiler.compile(code, output, "exec")
        compiler_common.file_indentation_level = 0
