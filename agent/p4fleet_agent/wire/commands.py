"""The stream of `p4fleet write`: a line of Commands is answered by a line of Outcomes."""

from p4fleet_api.model import Model

MAX_COMMANDS, MAX_COMMAND = 500, 8000  # At a time, and characters of each.


class Commands(Model):
    lines: list[str]


class Outcome(Model):
    said: str = ""
    error: str | None = None


class Outcomes(Model):
    outcomes: list[Outcome]
