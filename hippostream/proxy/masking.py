"""Masks a run's new messages, without masking the earlier ones again."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from hippostream.privacy.redaction import KnownSecrets, Redactor
from hippostream.proxy.apis.api import Json
from hippostream.proxy.transcript import TranscriptEntry
from hippostream.schemas.wire import check_depth


class Masked(NamedTuple):
    said: dict[TranscriptEntry, Json]
    known: KnownSecrets
    """All that the run has shown so far."""
    shows_a_secret: bool = False
    """Whether one of them is new."""
    is_rewritten: bool = False
    """A new secret stands in a message that was recorded before. All is then masked anew."""


def masked(
    wanted: Sequence[TranscriptEntry],
    recorded: Sequence[TranscriptEntry],
    known: KnownSecrets | None,
    redactor: Redactor,
    others: Sequence[TranscriptEntry] = (),
) -> Masked:
    """Where `known` is None, the earlier secrets are found again in `recorded` and in `others`."""

    def mask(entry: TranscriptEntry, secrets: KnownSecrets) -> Json:
        check_depth({"said": [entry.said]})
        safe: Json = redactor.value(entry.said, counts := Counter[str](), secrets)
        return safe if counts else entry.said

    if known is None:
        known, new = {}, {*wanted} - {*recorded}
        for entry in {*recorded, *others} - new:
            mask(entry, known)
    secrets = dict(known)
    said = {entry: mask(entry, secrets) for entry in wanted}
    if not (found := [orjson.dumps(each)[1:-1] for each in secrets.keys() - known.keys()]):
        return Masked(said, known)

    def shows_one(entry: TranscriptEntry) -> bool:
        return any(map(orjson.dumps(entry.said).__contains__, found))

    said |= {entry: mask(entry, dict(secrets)) for entry in filter(shows_one, wanted)}
    if any(mask(e, dict(known)) != mask(e, dict(secrets)) for e in filter(shows_one, recorded)):
        return Masked({e: mask(e, dict(secrets)) for e in recorded} | said, secrets, True, True)
    return Masked(said, secrets, True)
