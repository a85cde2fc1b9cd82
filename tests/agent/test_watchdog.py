"""Which silences count against a switch."""

import asyncio
import os
import signal
import subprocess

import pytest

from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.threads import Thread, is_stopped, read_threads
from p4fleet_agent.program.watchdog import Suspicion
from tests.e2e.waiting import until

# Each is a thread's state, and the ticks and naps that it adds in one silence.
ASLEEP, STOPPED, SPINNING, NAPPING = ("S", 0, 0), ("T", 0, 0), ("R", 60, 0), ("R", 2, 5000)
STARVED, PAGING = ("R", 1, 3), ("D", 0, 1)


def after(*silences):
    suspicion = Suspicion()
    for threads in silences:
        before = {str(n): Thread("S", 500, 500) for n in range(len(threads))}
        now = {
            str(n): Thread(state, 500 + ticks, 500 + naps) for n, (state, ticks, naps) in enumerate(threads)
        }
        suspicion = suspicion.after_silence(before, now)
    return suspicion


@pytest.mark.parametrize(
    ("threads", "is_stalled"),
    [
        pytest.param([STOPPED, STOPPED], True, id="stopped"),
        pytest.param([STOPPED, STARVED], True, id="one thread stopped, on a busy machine"),
        pytest.param([SPINNING, NAPPING], True, id="an endless loop"),
        pytest.param([ASLEEP, NAPPING], True, id="a deadlock"),
        pytest.param([STARVED, NAPPING], False, id="a starved core"),
        pytest.param([SPINNING, STARVED, NAPPING], False, id="one of two cores starved"),
        pytest.param([SPINNING, STARVED], False, id="a starved channel"),
        pytest.param([PAGING, NAPPING], False, id="swapped out"),
    ],
)
def test_silence_counts_only_against_a_switch_that_had_the_cpu(threads, is_stalled):
    assert after(threads, threads).is_proven == is_stalled


def test_a_starved_switch_that_has_just_had_its_turn_is_spared_and_given_longer():
    assert not after([ASLEEP], [STARVED], [ASLEEP]).is_proven
    assert Suspicion().patience < after([STARVED]).patience < after(*[[STARVED]] * 99).patience <= 12


@pytest.mark.parametrize(("thread", "strikes"), [(NAPPING, 1), (STARVED, 0)])
def test_a_thread_that_began_during_the_silence_is_judged_by_all_that_it_has_done(thread, strikes):
    assert Suspicion().after_silence({}, {"new": Thread(*thread)}).strikes == strikes


def test_the_threads_of_a_child_count_too():
    def threads():
        return asyncio.run(read_threads(LocalHost(os.environ["PATH"]), parent.pid))

    with subprocess.Popen(["sh", "-c", "sleep 60 & echo $!; wait"], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        try:
            assert len(threads()) == 2 and not is_stopped(threads())
            os.kill(child, signal.SIGSTOP)
            until(lambda: is_stopped(threads()))
        finally:
            os.kill(child, signal.SIGKILL)
