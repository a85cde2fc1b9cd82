import subprocess

from tests.e2e.harness import P4FLEET
from tests.e2e.test_bench import rows_of


def test_writes_a_crash_and_a_swap_are_timed(tmp_path):
    line = [P4FLEET, "bench", "write", "--local", "--recover", "--system", "swx", "--runs", "1"]
    done = subprocess.run([*line, "--entries", "200", "--out", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    (row,) = rows_of(tmp_path)
    assert (row["entries"], row["frames_lost"], row["error"]) == ("200", "0", "")
    assert all(float(row[each]) > 0 for each in ("per_second", "restart_ms", "writes_held_ms", "memory_mib"))
    assert float(row["bare_fill_ms"]) >= 0 and "crash" in done.stdout
