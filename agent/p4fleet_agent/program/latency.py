"""Times deploys, and keeps the most recent across restarts."""

import csv
import io
import logging
import statistics
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from prometheus_client import Histogram
from pydantic import ValidationError

from p4fleet_agent.switches.switch import Switch
from p4fleet_api.model import Json, now
from p4fleet_api.resources.program_status import Latency, ProgramStatus

log = logging.getLogger(__name__)
MAX_DEPLOYS = 5000
_PHASES = Histogram(
    "p4fleet_deploy_seconds",
    "Deploy latency by phase.",
    ["phase", "cache_hit"],
    buckets=[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80],
)


@dataclass
class Stopwatch:
    schedule_ms: float = 0
    dispatch_ms: float = 0
    coarse: bool | None = None
    cache_hit: bool = False
    started: float = field(default_factory=time.monotonic)
    compiled: float = 0

    @classmethod
    def after_binding(cls, status: ProgramStatus) -> "Stopwatch":
        if not status.grant or not status.scheduled_at:
            return cls()
        dispatch = max((now() - status.scheduled_at).total_seconds(), 0)
        return cls(status.grant.schedule_ms, round(dispatch * 1000, 1), status.grant.coarse)

    def lap(self, cache_hit: bool) -> None:
        self.compiled, self.cache_hit = time.monotonic(), cache_hit

    def stop(self, switch: Switch) -> Latency:
        compile_ms = round((self.compiled - self.started) * 1000, 1)
        launch_ms = round((time.monotonic() - self.compiled) * 1000, 1)
        # New entries alone need no new switch.
        ordered_at = switch.ordered_at if switch.ordered_at and switch.ordered_at > self.compiled else None
        return Latency(
            schedule_ms=self.schedule_ms,
            dispatch_ms=self.dispatch_ms,
            compile_ms=compile_ms,
            launch_ms=launch_ms,
            total_ms=round(self.schedule_ms + self.dispatch_ms + compile_ms + launch_ms, 1),
            cache_hit=self.cache_hit,
            coarse=self.coarse,
            order_ms=round((ordered_at - self.compiled) * 1000, 1) if ordered_at else None,
            spare=switch.was_spare if ordered_at else None,
        )


class HistoryLine(Latency):
    version: Literal[1] = 1
    namespace: str
    name: str
    node: str
    finished_at: datetime


_COLUMNS = [
    "namespace",
    "name",
    "node",
    "finishedAt",
    *(each.alias for each in Latency.model_fields.values()),
]


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._deploys: deque[HistoryLine] = deque(maxlen=MAX_DEPLOYS)
        lines = path.read_bytes().splitlines() if path.is_file() else []
        self._lines = len(lines)
        for line in lines:
            with suppress(ValidationError):  # A damaged line costs that line.
                self._deploys.append(HistoryLine.model_validate_json(line))

    def add(self, namespace: str, name: str, node: str, latency: Latency) -> None:
        self._deploys.append(
            HistoryLine(namespace=namespace, name=name, node=node, finished_at=now(), **dict(latency))
        )
        for phase in ("schedule", "dispatch", "compile", "launch", "total"):
            _PHASES.labels(phase, str(latency.cache_hit).lower()).observe(
                getattr(latency, f"{phase}_ms") / 1000
            )
        try:
            self._save()
        except OSError as error:
            log.warning("saving the latency history: %s", error)

    def _save(self) -> None:
        def line(deploy: HistoryLine) -> str:  # The break comes first, to end whatever a crash left.
            return "\n" + deploy.model_dump_json(by_alias=True, exclude_none=True)

        self._lines += 1
        if self._lines <= 2 * MAX_DEPLOYS:
            with self._path.open("a") as file:
                file.write(line(self._deploys[-1]))
        else:
            fresh = self._path.with_suffix(".new")
            fresh.write_text("".join(map(line, self._deploys)))
            fresh.replace(self._path)
            self._lines = len(self._deploys)

    def _rows(self) -> list[Json]:
        return [
            {key: value for key, value in each.to_json().items() if key != "version"}
            for each in self._deploys
        ]

    def summary(self) -> Json:
        totals = [deploy.total_ms for deploy in self._deploys]
        cuts = statistics.quantiles(totals, n=100, method="inclusive") if len(totals) > 1 else totals * 99
        percentiles = {f"p{n}Ms": round(cuts[n - 1], 1) if cuts else None for n in (50, 95, 99)}
        return {"count": len(totals), **percentiles, "deploys": self._rows()}

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, _COLUMNS)
        writer.writeheader()
        for row in self._rows():
            writer.writerow(
                {key: str(value).lower() if isinstance(value, bool) else value for key, value in row.items()}
            )
        return text.getvalue()
