"""An experiment's results on disk: runs.csv with a row a run, and runs.json with all that describes them."""

import csv
import math
import platform
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import psutil
from pydantic import BaseModel, ValidationError

from p4fleet_api.model import Json, now
from p4fleet_cli.terminal import Failure

Row = dict[str, str | int | float | bool | None]
Kind = Literal["deploy", "links", "network", "schedule", "write"]


class Results(BaseModel):
    version: Literal[1] = 1
    kind: Kind
    environment: Json
    runs: list[Row] = []
    samples: dict[str, list[float]] = {}  # Distributions within one run, by "system/mode".

    @classmethod
    def begin(cls, kind: Kind, folder: Path, **environment: object) -> "Results":
        if folder.is_file():
            raise Failure(f"{folder} is a file; --out takes a folder")
        if (folder / "runs.json").exists() or (folder / "runs.csv").exists():
            raise Failure(f"{folder} holds results already; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        about = {"p4fleet": version("p4fleet"), "startedAt": now().isoformat(), "client": _this_machine()}
        return cls(kind=kind, environment=about | environment)

    @classmethod
    def load(cls, folder: Path) -> "Results":
        try:
            return cls.model_validate_json((folder / "runs.json").read_text("utf-8-sig", "replace"))
        except (FileNotFoundError, NotADirectoryError):
            raise Failure(
                f"there is no runs.json in {folder}; give a folder that `p4fleet bench` wrote"
            ) from None
        except ValidationError as error:
            raise Failure(
                f"{folder}/runs.json is not a result that this version reads: {error.errors()[0]['msg']}"
            ) from None

    def save(self, folder: Path) -> None:
        (folder / "runs.new").write_text(self.model_dump_json(indent=1))
        (folder / "runs.new").replace(folder / "runs.json")
        with (folder / "runs.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in self.runs for key in row)))
            writer.writeheader()
            writer.writerows({key: _cell(value) for key, value in row.items()} for row in self.runs)

    def groups(self) -> dict[tuple[str, str], list[Row]]:
        """By mode and system, in the order in which they ran."""
        groups = defaultdict(list)
        for row in self.runs:
            groups[str(row["mode"]), str(row["system"])].append(row)
        return groups


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    looks_like_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@"))
    return f"'{value}" if looks_like_formula else value


def _this_machine() -> Json:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")),
        platform.machine(),
    )
    return {
        "cpu": model,
        "cpus": psutil.cpu_count(),
        "memory": psutil.virtual_memory().total,
        "kernel": platform.release(),
    }


def column(rows: list[Row], name: str) -> list[float]:
    """Of the runs that succeeded."""
    return [float(value) for row in rows if not row.get("error") and (value := row.get(name)) is not None]


def measure_of(rows: list[Row]) -> str:
    """To the last answer to a ping, or to the first frame, where those were seen; else to Ready."""
    return next((name for name in ("ping_ms", "first_frame_ms") if column(rows, name)), "ready_ms")


class Summary(NamedTuple):
    median: float
    p95: float
    p99: float
    interval: tuple[float, float] | None


def summarise(values: list[float]) -> Summary:
    """The median's 95% interval comes from the order of the values alone, and needs six of them."""
    ordered, count = sorted(values), len(values)
    outside, tail = 0, 1  # The ways in which no more than `outside` values lie below the true median.
    while 40 * tail <= 2**count:
        outside += 1
        tail += math.comb(count, outside)
    median, p95, p99 = map(float, np.percentile(ordered, [50, 95, 99]))
    return Summary(median, p95, p99, (ordered[outside - 1], ordered[-outside]) if outside else None)
