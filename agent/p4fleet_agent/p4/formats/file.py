"""A file of entries as it is stored: text, or gzip of that."""

import gzip
import hashlib
import io
import zlib
from dataclasses import dataclass
from functools import cached_property

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.text import text_of
from p4fleet_api.model import MIB

MAX_UNPACKED = 64 * MIB
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class EntryFile:
    name: str
    content: bytes

    @property
    def is_packed(self) -> bool:
        return self.content.startswith(_GZIP)

    @cached_property
    def identity(self) -> str:
        """Changes with the entries. It unpacks nothing."""
        return hashlib.sha256(self.content).hexdigest() if self.is_packed else text_of(self.content)

    def is_over(self, size: int) -> bool:
        return len(self._start(size + 1)) > size

    def text(self) -> str:
        content = self._start(MAX_UNPACKED + 1)
        if len(content) > MAX_UNPACKED:
            raise InvalidEntry(f"{self.name} holds over {MAX_UNPACKED // MIB} MiB of text, which is the most")
        return text_of(content)

    def _start(self, size: int) -> bytes:
        if not self.is_packed:
            return self.content[:size]
        try:
            return gzip.GzipFile(fileobj=io.BytesIO(self.content)).read(size)
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidEntry(f"{self.name} is a damaged gzip file ({error}); pack it again") from None
