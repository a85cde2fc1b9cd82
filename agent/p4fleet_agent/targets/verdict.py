"""Whether a switch would do what a valid program says. If not, the program is refused by name."""

from p4fleet_api.model import Model

_SHOWN = 5


class Finding(Model):
    what: str  # The construct, as in "clone".
    place: str = ""  # As in "router.p4:12".

    def __str__(self) -> str:
        return f"{self.what} ({self.place})" if self.place else self.what


class Verdict(Model):
    """On a program that p4c has accepted."""

    findings: tuple[Finding, ...] = ()

    def refuses(self, despite_findings: bool) -> bool:
        return bool(self.findings) and not despite_findings

    def describe(self, compiler: str, alternative: str) -> str:
        first_of_each = {each.what: each for each in reversed(self.findings)}
        shown = [str(each) for each in self.findings if first_of_each[each.what] is each]
        more = f", and {len(shown) - _SHOWN} more" if len(shown) > _SHOWN else ""
        return f"{compiler} does not support {', '.join(shown[:_SHOWN])}{more}; {alternative}"
