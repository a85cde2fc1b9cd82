from datetime import UTC, datetime, timedelta

from p4fleet_controller.usage import Sample, Window

START = datetime(2026, 1, 1, tzinfo=UTC)


def feed(window, clock, taken=None, cpu=0):
    samples = {} if taken is None else {"n": Sample(START + timedelta(seconds=taken), cpu, 0)}
    window.update(samples, clock, START + timedelta(seconds=clock))
    return window.averages().get("n", {}).get("cpu")


def test_a_sample_counts_once_however_often_it_is_polled_and_until_it_leaves_the_window():
    window = Window(100)
    assert [feed(window, clock, 0, cpu=100) for clock in (0, 3, 6)] == [100] * 3
    assert feed(window, 60, 60, cpu=300) == 200
    assert feed(window, 120, 60, cpu=300) == 300


def test_samples_older_than_three_minutes_are_ignored():
    window = Window(300)
    assert feed(window, 200, 0, cpu=100) is None
    assert feed(window, 200, 190, cpu=100) == 100
    assert feed(window, 371) is None
