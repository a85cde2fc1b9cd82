"""Tests wait for conditions, never for a duration."""

import time


def until(check, seconds=40, what=None):
    deadline, pause = time.monotonic() + seconds, 0.015
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s: {what() if what else check}"
        time.sleep(pause := min(pause * 1.25, 0.25))
    return result
