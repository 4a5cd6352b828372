"""Whether a lesson helps: its error's rate in the runs that were told, and in the control group."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

from hippostream.intervals import Estimate, gain, share_of
from hippostream.lessons.evidence import trial_topic
from hippostream.lessons.source import EvidenceSource
from hippostream.lessons.weights import TRIAL_RUNS
from hippostream.schemas import Group

_GROUPS: tuple[Group, Group] = "memory", "control"


class LessonTrial(NamedTuple):
    told: int
    told_met: int
    """Of the runs that were told, those that went on to meet the error."""
    control: int
    """The runs of the control group that would have been told."""
    control_met: int

    @property
    def saved(self) -> Estimate | None:
        """By how much the lesson lowers the share of runs that meet its error."""
        if not self.told or not self.control:
            return None
        return gain(share_of(self.control_met, self.control), share_of(self.told_met, self.told))

    @property
    def shows_harm(self) -> bool:
        return self.saved is not None and self.saved.high < 0

    @property
    def is_won(self) -> bool:
        """A trial is looked at after every run, so a few lucky ones must not decide it."""
        is_large = min(self.told, self.control) >= TRIAL_RUNS
        return is_large and self.saved is not None and self.saved.low > 0


async def trials_of(
    evidence: EvidenceSource, lesson_ids: Collection[str]
) -> dict[str, LessonTrial]:
    topics = {
        id_: [trial_topic(id_, group, met=met) for group, met in product(_GROUPS, (False, True))]
        for id_ in lesson_ids
    }
    listed = await evidence.listed([name for its in topics.values() for name in its], 0)
    trials = {}
    for id_, its in topics.items():
        spared, met, control_spared, control_met = (listed[name].runs for name in its)
        trials[id_] = LessonTrial(spared + met, met, control_spared + control_met, control_met)
    return trials
