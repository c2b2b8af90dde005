"""Cut a stream into blocks of whole rows, each with a margin of its neighbours' text.

Lines end at LF and are numbered as `grep -n` would. A CR inside a line starts a new row of that
line, because the text that a progress bar overwrites may be the error.
"""

import codecs
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from jetbuild.diagnose.text import shown

BLOCK_BYTES = 1 << 20
# Of a longer row only the two ends are read.
ROW_BYTES = 4096
_MARGIN_BYTES = 1 << 16
_ROW = re.compile(rb"[^\r\n]*[\r\n]")

Row = tuple[int, str]


def clipped(row: bytes) -> bytes:
    return row if len(row) <= ROW_BYTES else row[: ROW_BYTES // 2] + b" ... " + row[-ROW_BYTES // 2 :]


@dataclass(frozen=True)
class Block:
    """`data[start:end]` is this block's own, and begins on line `line`. The rest is margin."""

    data: bytes
    start: int
    end: int
    line: int

    def rows_from(self, offset: int, line: int) -> Iterator[Row]:
        """The row that begins at `offset`, on `line`, and those after it."""
        while found := _ROW.match(self.data, offset):
            yield line, shown(clipped(found[0][:-1]))
            line += found[0].endswith(b"\n")
            offset = found.end()

    def rows_before(self, offset: int, line: int) -> Iterator[Row]:
        """The rows before the one at `offset`, nearest first."""
        while offset > 0:
            end = offset - 1
            line -= self.data[end:offset] == b"\n"
            offset = self.data.rfind(b"\n", 0, end) + 1
            offset = max(offset, self.data.rfind(b"\r", offset, end) + 1)
            yield line, shown(clipped(self.data[offset:end]))


def blocks(stream: BinaryIO) -> Iterator[Block]:
    line, before = 1, b""
    for own, following in itertools.pairwise(itertools.chain(_pieces(stream), [b""])):
        yield Block(before + own + following[:_MARGIN_BYTES], len(before), len(before) + len(own), line)
        line += own.count(b"\n")
        before = own[-_MARGIN_BYTES:]


def _pieces(stream: BinaryIO) -> Iterator[bytes]:
    """Runs of whole rows."""
    rest = b""
    for count, chunk in enumerate(_utf8(stream)):
        data = rest + chunk
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
            if count == 0 and len(chunk) < BLOCK_BYTES and b"\n" not in data:
                data = data.replace(b"\r", b"\n")
        # A CR at the very end may be half of a CRLF.
        cut = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        rest = clipped(data[cut:])
        if cut:
            yield data[:cut]
    if rest:
        yield rest + b"\n"


def _utf8(stream: BinaryIO) -> Iterator[bytes]:
    head = stream.read(BLOCK_BYTES)
    chunks = itertools.chain([head], iter(lambda: stream.read(BLOCK_BYTES), b""))
    # PowerShell writes UTF-16. Leading NULs are what truncating a log in use leaves.
    encoding = json.detect_encoding(head) if any(head[:4]) else "utf-8"
    if encoding.startswith("utf-8"):
        return chunks
    return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
