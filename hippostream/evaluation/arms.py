"""The ways of answering that an evaluation compares."""

from typing import NamedTuple

from hippostream.schemas import Mode


class Arm(NamedTuple):
    memory: Mode
    on_empty_memory: bool = False


ARMS = {
    "off": Arm("off"),
    "random": Arm("random"),
    "task": Arm("task"),
    "empty": Arm("steps", on_empty_memory=True),
    "steps": Arm("steps"),
    "auto": Arm("auto"),
}
