import subprocess

from tests.e2e.harness import P4FLEET
from tests.e2e.test_bench import rows_of


def test_the_cost_of_few_links_and_of_many_is_measured(tmp_path):
    line = [P4FLEET, "bench", "links", "--links", "50", "--rest-seconds", "1", "--out", tmp_path]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    rows = rows_of(tmp_path)
    assert [(row["mode"], row["error"]) for row in rows] == [("20 links", ""), ("50 links", "")]
    assert all(float(row["each_cpu_ms"]) > 0 for row in rows)
