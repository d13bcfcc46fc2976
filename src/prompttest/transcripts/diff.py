"""The one diff: which messages were added, removed, moved or changed."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prompttest.errors import plural
from prompttest.transcripts import layout
from prompttest.transcripts.alignment import gaps
from prompttest.transcripts.blocks import RequestBlocks, read_requests
from prompttest.transcripts.changes import (
    Change,
    Excerpt,
    changes_within,
    similarity,
    whole,
    without_margin,
)
from prompttest.transcripts.display import display

_MOST_CANDIDATES = 8


def diff_transcripts(old: str, new: str, *, max_lines: int | None = 7) -> list[str]:
    """Lines that say where two transcripts differ and in which words; none if they are equal.

    The default leaves one of pytest's 8 lines for advice. `max_lines=None` shows every change.
    """
    if old == new:
        return []
    changes = list(_request_changes(read_requests(old), read_requests(new)))
    return display(changes or list(changes_within(old, new, "text")), max_lines)


def is_reordered(old: str, new: str) -> bool:
    """Whether two transcripts hold the same requests, in another order."""
    return old != new and Counter(read_requests(old)) == Counter(read_requests(new))


def _request_changes(old: list[RequestBlocks], new: list[RequestBlocks]) -> Iterator[Change]:
    # An edit to a shared prefix is in every request, and is worth telling once.
    told: set[Change] = set()
    for gap in gaps(old, new):
        for i, j in zip(gap.old, gap.new, strict=False):
            prefix = f"request {j + 1}, " if max(len(old), len(new)) > 1 else ""
            changes = [each for each in _block_changes(old[i], new[j]) if each not in told]
            told.update(changes)
            yield from (each._replace(place=prefix + each.place) for each in changes)
        for i in gap.old[len(gap.new) :]:
            yield Change(f"request {i + 1}", "removed", old=_previews(old[i].messages[-1:]))
        for j in gap.new[len(gap.old) :]:
            yield Change(f"request {j + 1}", "added", new=_previews(new[j].messages[-1:]))


def _block_changes(old: RequestBlocks, new: RequestBlocks) -> Iterator[Change]:
    yield from _BlockLists(old.messages, new.messages, _message_place).changes()
    yield from _BlockLists(old.tools, new.tools, _tool_place).changes()
    yield from changes_within(old.settings, new.settings, "settings")
    if old.format != new.format:
        yield Change("format", old=(whole(old.format),), new=(whole(new.format),))


@dataclass
class _BlockLists:
    """Two lists of messages, or of tools."""

    old: Sequence[str]
    new: Sequence[str]
    place: Callable[[Sequence[str], Sequence[int]], str]

    def changes(self) -> Iterator[Change]:
        """Whole turns are lined up first, since few-shot examples share their answers."""
        if self.old == self.new:
            return
        old_turns, new_turns = _turns(self.old), _turns(self.new)
        old_keys = [tuple(self.old[turn.start : turn.stop]) for turn in old_turns]
        new_keys = [tuple(self.new[turn.start : turn.stop]) for turn in new_turns]
        found = gaps(old_keys, new_keys)

        gone: dict[tuple[str, ...], deque[int]] = {}
        for i in (i for gap in found for i in gap.old):
            gone.setdefault(old_keys[i], deque()).append(i)
        came = (j for gap in found for j in gap.new)
        origins = {j: gone[new_keys[j]].popleft() for j in came if gone.get(new_keys[j])}
        moved = set(origins.values())

        for gap in found:
            for j in filter(origins.__contains__, gap.new):
                if (turn := old_turns[origins[j]]) != new_turns[j]:
                    event = f"moved from [{turn.start}] to [{new_turns[j].start}]"
                    yield Change(self.place(self.old, turn), event, new=_previews(new_keys[j]))
            yield from self._edits(
                [n for i in gap.old if i not in moved for n in old_turns[i]],
                [n for j in gap.new if j not in origins for n in new_turns[j]],
            )

    def _edits(self, old: list[int], new: list[int]) -> Iterator[Change]:
        i = j = 0
        for a, b in [*self._pairs(old, new), (len(old), len(new))]:
            if removed := old[i:a]:
                previews = _previews([self.old[n] for n in removed])
                yield Change(self.place(self.old, removed), "removed", old=previews)
            if added := new[j:b]:
                previews = _previews([self.new[n] for n in added])
                yield Change(self.place(self.new, added), "added", new=previews)
            if a < len(old):
                place = self.place(self.new, [new[b]])
                yield from changes_within(self.old[old[a]], self.new[new[b]], place)
            i, j = a + 1, b + 1

    def _pairs(self, old: list[int], new: list[int]) -> list[tuple[int, int]]:
        """Which blocks are versions of each other, as positions in `old` and `new`."""
        before, after = [self.old[n] for n in old], [self.new[n] for n in new]
        if len(before) <= len(after):
            return list(_counterparts(before, after))
        return [(a, b) for b, a in _counterparts(after, before)]


def _counterparts(fewer: list[str], more: list[str]) -> Iterator[tuple[int, int]]:
    start = 0
    for n, block in enumerate(fewer):
        spare = len(more) - start - (len(fewer) - n)
        if spare:
            near = range(start, start + min(spare, _MOST_CANDIDATES) + 1)
            scores = {
                k: (_kind(more[k]) == _kind(block), similarity(more[k], block))
                for k in (*near, start + spare)
            }
            start = max(scores, key=scores.__getitem__)
        yield n, start
        start += 1


def _turns(blocks: Sequence[str]) -> list[range]:
    """A turn is a user message and all that answers it. Any other block stands alone."""
    answers = ("assistant", "model", "tool", "function")
    starts = [n for n, block in enumerate(blocks) if not n or _role(block) not in answers]
    return [range(start, stop) for start, stop in pairwise([*starts, len(blocks)])]


def _role(block: str) -> str:
    return block[1 : block.find("]")] if block.startswith("[") else ""


def _kind(block: str) -> str:
    return _role(block) or block.partition("\n")[0]


def _message_place(blocks: Sequence[str], indexes: Sequence[int]) -> str:
    roles = [_role(blocks[n]) for n in indexes]
    if not any(roles):
        return "text"
    span = f"{indexes[0]}:{indexes[-1] + 1}" if len(indexes) > 1 else indexes[0]
    who = ", ".join(roles) if len(roles) < 3 else plural(len(roles), "message")
    return f"messages[{span}] ({who})"


def _tool_place(blocks: Sequence[str], indexes: Sequence[int]) -> str:
    names = [_kind(blocks[n]).removeprefix(layout.TOOL).strip() for n in indexes]
    return f"tool {names[0]}" if len(names) == 1 else plural(len(names), "tool")


def _previews(blocks: Sequence[str]) -> tuple[Excerpt, ...]:
    """Each block on one line."""
    return tuple(
        whole(" ".join(map(without_margin, block[:400].removeprefix("=== ").split("\n"))))
        for block in blocks
    )
