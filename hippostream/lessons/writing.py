"""Writes the action that several runs took, with a placeholder wherever they differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from hippostream.actions.model import Role
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import SLOT, Row, Shape
from hippostream.lessons.weights import MOST
from hippostream.privacy.masking import ALWAYS_SHOWN, Masked

Shapes = Sequence[tuple[Row[Any], Shape]]

_LONGEST_CALL = 110
_UNUSABLE = re.compile(r"^<|<flag>|<verb>")
_MARKED_SLOT = re.compile(rf"{SLOT}(\d)")
# Runs spell one command in several ways, so these need not be those of most runs.
_SPELLING = (Role.VERB, Role.FLAG, Role.NAME)


def written(
    shapes: Shapes,
    agreement: Agreement,
    argument: str = "",
    longest: int = _LONGEST_CALL,
) -> str:
    """Returns the plainest form that many of the runs used, or nothing if no form can be shown.

    A JSON call of more than `longest` characters keeps only the values that all runs share, and
    the `argument` that matters.
    """
    writer = _Writer(shapes, agreement)
    texts: Counter[str] = Counter()
    for shape, count in Counter(shape for _, shape in shapes).items():
        text = _tidy(map(writer.piece, shape.pieces))
        if shape.language == "json" and len(text) > longest:
            text = writer.brief(shape, argument)
        texts[text] += count
    usable = [text for text in texts if not _UNUSABLE.search(text)]
    common = [text for text in usable if texts[text] >= max(2, len(shapes) / 5)] or usable
    return min(common, key=lambda text: (text.count("<value>"), len(text), text), default="")


class _Writer:
    def __init__(self, shapes: Shapes, agreement: Agreement) -> None:
        self._shapes, self._agreement = shapes, agreement
        self._holders: defaultdict[tuple[Role, str], dict[str, Row[Any]]] = defaultdict(dict)
        self._origins: defaultdict[str, list[Row[Any]]] = defaultdict(list)
        freeing: defaultdict[tuple[Role, str], list[Row[Any]]] = defaultdict(list)
        for row, shape in shapes:
            for piece in {each for each in shape.pieces if isinstance(each, Masked)}:
                self._holders[piece[:2]][row.source_id] = row
                self._origins[piece.origin].append(row)
                freeing[piece[:2]] += [] if piece.is_private else [row]
        self._shown = {key for key, rows in freeing.items() if self._is_shown(*key, rows)}

    def piece(self, piece: str | Masked) -> str:
        if isinstance(piece, str):
            return piece
        if piece[:2] in self._shown:
            return _MARKED_SLOT.sub(self._slot, piece.value)
        if piece.origin and self._agreement.are_two_people(self._origins[piece.origin]):
            return f"<from {piece.origin}>"
        return "<name>" if piece.role is Role.WORD else f"<{piece.role}>"

    def brief(self, shape: Shape, argument: str) -> str:
        values = [each for each in shape.pieces if isinstance(each, Masked) and each.argument]
        counts = Counter(each.argument for each in values)
        given = [
            f"{each.argument}={self.piece(each)}"
            for each in values
            if counts[each.argument] == 1 and len(self._holders[each[:2]]) == len(self._shapes)
            if each[:2] in self._shown or each.argument == argument
        ]
        return f"{shape.job}({', '.join(given)}, …)" if given else shape.job

    def _is_shown(self, role: Role, value: str, freeing: Sequence[Row[Any]]) -> bool:
        is_usual = len(self._holders[role, value]) > MOST * len(self._shapes)
        if not value or not (is_usual or role in _SPELLING or value == "."):
            return False
        is_trusted = role in (Role.VERB, Role.FLAG) and self._agreement.policy.min_runs == 1
        is_the_askers = _MARKED_SLOT.fullmatch(value) is not None
        is_free = role in ALWAYS_SHOWN or is_trusted or is_the_askers
        return is_free or self._agreement.frees(value, freeing)

    def _slot(self, marked: re.Match[str]) -> str:
        """The asker's error is a tool's word too, so only a plain name goes into a command."""
        slot = asker.slot(int(marked[1])) if (asker := self._agreement.asker) else ""
        return slot if re.fullmatch(r"[\w.#/-]{1,80}", slot) else "<name>"


def _tidy(pieces: Iterable[str]) -> str:
    """In a JSON list, further placeholders say no more than the first."""
    kept: list[str] = []
    for piece in pieces:
        if piece[:1] == "<" and kept[-2:-1] == [piece] and kept[-1].strip(" \"'") == ",":
            kept.pop()
        else:
            kept.append(piece)
    return " ".join("".join(kept).split()).removesuffix(" 2>&1")
