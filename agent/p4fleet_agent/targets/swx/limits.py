"""Sizes that DPDK takes without a word, and then holds in 32 bits. Each function names one that would wrap."""

_WRAPS = 1 << 32
_ACTION_ID_BYTES = 8


def _power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def of_table(size: int, key_bytes: int, data_bytes: int) -> str | None:
    entry_bytes = _power_of_two(max(key_bytes, _ACTION_ID_BYTES + data_bytes))
    most = (_WRAPS - 1) // entry_bytes
    return f"a size of {size} for a table that can have {most}" if size > most else None


def of_array(size: int) -> str | None:
    return f"a size of {size}, where DPDK can have {_WRAPS // 2}" if size > _WRAPS // 2 else None
