"""A user's file in one form, however it was saved."""

import re

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)


def text_of(content: bytes) -> str:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return text.rstrip("\n") + "\n"


def without_comments(source: str) -> str:
    return _COMMENT.sub("", source)
