import shutil
import subprocess

import pytest

from p4fleet_agent.hosts.sandbox import SYSTEM_PATH
from p4fleet_agent.targets import native

pytestmark = pytest.mark.skipif(not shutil.which("cpp"), reason="needs cpp")
HEADER = "/* one\n * two\n */ const bit<8> A = 1;\n/* three */ const bit<8> B = 2;\n"


def preprocess(folder, text, command="cpp"):
    (folder / "p4include").mkdir()
    (folder / "p4include/core.p4").write_text(HEADER)
    (folder / "main.p4").write_text(text)
    line = [
        command,
        "-E",
        "-C",
        "-undef",
        "-nostdinc",
        "-x",
        "assembler-with-cpp",
        "-I",
        folder / "p4include",
    ]
    path = {"PATH": f"{native.FOLDER}/p4c/native:{SYSTEM_PATH}"}
    return subprocess.run([*line, folder / "main.p4"], env=path, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["cpp", "cc"])
def test_only_the_long_comments_of_p4cs_own_headers_go_and_no_line_moves(tmp_path, command):
    done = preprocess(tmp_path, f"#include <core.p4>\n{HEADER}", command)
    assert done.returncode == 0
    assert 'core.p4" 1\n\n\n const bit<8> A = 1;\n/* three */ const bit<8> B = 2;\n' in done.stdout
    assert done.stdout.endswith(HEADER)


def test_a_users_folder_of_that_name_is_left_alone(tmp_path):
    assert preprocess(tmp_path, f'#line 1 "/source/lib/p4include/mine.p4"\n{HEADER}').stdout.endswith(HEADER)


def test_an_error_is_passed_on(tmp_path):
    done = preprocess(tmp_path, '#include "absent.p4"\n')
    assert done.returncode == 1
    assert "absent.p4" in done.stderr
