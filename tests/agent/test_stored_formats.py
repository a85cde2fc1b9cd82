"""What an agent leaves for its successors. tests/released/ has samples of each release."""

import asyncio
import os

from p4fleet_agent.build.cache import Cache, Manifest
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.processes import Process, Record
from p4fleet_agent.program import latency
from p4fleet_api.server.tasks import ends_within

HOST = LocalHost(os.environ["PATH"])
HISTORY = (
    '{"scheduleMs":4,"dispatchMs":6,"compileMs":0,"launchMs":440,"totalMs":450,"cacheHit":true,'
    '"version":1,"namespace":"a","name":"b","node":"c","finishedAt":"2026-01-01T00:00:00Z"}'
)
RECORD = (
    '{"version":2,"uid":"u","ports":["p0"],"cpus":[1],"release":{"generation":1,"sourceHash":"s","recipe":"r",'
    '"artifact":"k","entries":"e","resources":{"cores":1,"memory":"512Mi","hugepages":"0"}}}'
)


def test_a_switchs_record_opens_and_a_reused_process_id_is_not_taken_for_it():
    record = Record.model_validate_json(RECORD)
    assert record.release.artifact == "k"
    stranger = Process(HOST, os.getpid(), "1", record)  # This id, but another start time.
    assert asyncio.run(ends_within(5, stranger.stop()))
    assert not asyncio.run(stranger.is_alive())


def test_the_history_opens_past_a_damaged_line_and_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(latency, "MAX_DEPLOYS", 3)
    (path := tmp_path / "history").write_text(f"{HISTORY}\n{HISTORY[:40]}")
    history = latency.History(path)
    assert (history.summary()["count"], history.summary()["p99Ms"]) == (1, 450)
    for n in range(20):
        history.add("a", f"p{n}", "c", latency.Latency.model_validate_json(HISTORY))
    assert [each["name"] for each in latency.History(path).summary()["deploys"]] == ["p17", "p18", "p19"]
    assert len(path.read_text().splitlines()) <= 7


def test_the_cache_keeps_only_plain_files_notices_damage_and_evicts_what_is_not_in_use(tmp_path):
    async def use():
        cache = Cache(HOST, str(tmp_path), size=1)
        pins = {key: cache.pin(key) for key in ("kept", "released")}
        for key in ("kept", "unused", "released"):
            (files := tmp_path / "built/files").mkdir(parents=True)
            (files / "switch").write_text("code")
            (files / "link").symlink_to("/etc/passwd")
            manifest = Manifest(compiler="c", options=(), hint="h").but(version=1 if key == "released" else 2)
            await cache.store(key, str(files.parent), manifest, "/dev/null")
        await cache.trim()
        assert [path.name for path in tmp_path.glob("cache/*/files/*")] == ["switch"] * 2
        assert not await cache.load("unused") and not await cache.load("released")
        looked_up = await cache.load("kept")
        pins.clear()
        await cache.trim()
        assert [path.name for path in tmp_path.glob("cache/*")] == [looked_up.key]
        (tmp_path / "cache/kept/files/switch").write_text("c0de")
        assert not await cache.load("kept")

    asyncio.run(use())
