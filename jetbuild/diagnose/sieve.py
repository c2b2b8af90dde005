"""Find the few rows worth reading. This is the only code that sees every byte, so it sets the speed."""

import functools
import re

from jetbuild.diagnose.reader import Block, clipped
from jetbuild.diagnose.rules import signs

# The bulk of a noisy log: compilers' warnings, the source that they quote, and configure probes.
_CHATTER = re.compile(
    rb"[:)](?:\x1b\[[\d;]*[mk]| )+(?:warning|note|remark|required from|in (?:member )?function)[: ]"
    rb"|  \| |\d \|  |-- (?:performing test|looking for|installing:) "
)


@functools.cache
def _cues(recoveries_only: bool) -> list[tuple[bytes, re.Pattern[bytes]]]:
    cues = signs().recovery_cues + (() if recoveries_only else signs().cues)
    return [(word.encode(), re.compile((re.escape(word) + rest).encode())) for word, rest in cues]


def suspects(block: Block, recoveries_only: bool) -> list[tuple[int, bytes]]:
    """The rows that hold a cue, in order, each with its offset."""
    text = block.data.lower().replace(b"\r", b"\n")
    seen: set[int] = set()
    kept: list[tuple[int, bytes]] = []
    for word, cue in _cues(recoveries_only):
        # `find` skips along several times faster than a regular expression does.
        at = text.find(word, block.start, block.end)
        while at >= 0 and (found := cue.search(text, at, block.end)):
            at = text.find(b"\n", found.end() - 1)
            if at not in seen:
                seen.add(at)
                start = text.rfind(b"\n", 0, at) + 1
                if not _CHATTER.search(text, start, min(at, start + 400)):
                    kept.append((start, clipped(block.data[start:at])))
            at += 1
    return sorted(kept)
