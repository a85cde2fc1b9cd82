"""What becomes of a frame in the PSA, as conditions on the metadata that a control has left."""

from collections.abc import Callable

from p4fleet_agent.targets.swx.translation.values import Place, number

RECIRCULATION_PORT = 0xFFFFFFFA


def is_set(metadata: Place, field: str) -> str:
    return f"({number(metadata[field]).code} != 0)"


def resubmits(output: Place) -> str:
    return f"!{is_set(output, 'drop')} && {is_set(output, 'resubmit')}"


def is_normal(output: Place) -> str:
    return f"!{is_set(output, 'drop')} && !{is_set(output, 'resubmit')}"


def recirculates(output: Place, given: Place) -> str:
    return f"!{is_set(output, 'drop')} && {number(given['egress_port']).code} == {RECIRCULATION_PORT:#x}"


FUNCTIONS: dict[str, Callable[..., str]] = {
    "psa_clone_i2e": lambda output: is_set(output, "clone"),
    "psa_clone_e2e": lambda output: is_set(output, "clone"),
    "psa_resubmit": resubmits,
    "psa_normal": is_normal,
    "psa_recirculate": recirculates,
}
