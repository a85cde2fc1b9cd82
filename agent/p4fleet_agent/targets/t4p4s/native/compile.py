"""Runs t4p4s's compiler, in the sandbox, with our repairs, and has it describe the program.

This and the modules beside it run on the node's Python, which may be as old as t4p4s allows.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path.insert(1, "src")

import calculations
import compiler
import describe
import hlir16.hlir

OUTPUT = Path("/output")


class P4TestWithP4Info:
    """Stands in for the subprocess module, through which hlir16 runs p4test."""

    @staticmethod
    def call(command: list[str]) -> int:
        first = subprocess.run(
            [*command, "--p4runtime-files", str(OUTPUT / "p4info.json")], stderr=subprocess.PIPE, text=True
        )
        if first.returncode == 0:
            sys.stderr.write(first.stderr)
            return 0
        code = subprocess.call(command)  # P4Runtime cannot describe every valid program.
        if code == 0:
            print(f"The program has no P4Info, so it takes no entries:\n{first.stderr}")
        return code


def repair_generator(generate: Any = compiler.generate_desugared_py) -> None:
    """t4p4s writes its code generator, utils/codegen.py, anew for each compile."""
    generate()
    import utils.codegen

    calculations.install(utils.codegen)


def generate_and_describe(generate: Any = compiler.generate_files) -> None:
    generate()
    generated = Path(compiler.args["generated_dir"])
    program = describe.Program(compiler.hlir, next(generated.parent.glob("cache/*.json.cached")))
    (generated / "p4fleet_program.h").write_text(program.header())
    (OUTPUT / "layout.json").write_text(program.layout())


hlir16.hlir.subprocess = P4TestWithP4Info
compiler.generate_desugared_py = repair_generator
compiler.generate_files = generate_and_describe
compiler.main()
