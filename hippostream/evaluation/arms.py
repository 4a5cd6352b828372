"""The ways of answering that an evaluation compares."""

from typing import NamedTuple

from hippostream.schemas import Mode


class Arm(NamedTuple):
    memory: Mode
    on_empty_memory: bool = False
    interleave: bool = False


ARMS = {
    "off": Arm("off"),
    "random": Arm("random"),
    "task": Arm("task"),
    "empty": Arm("steps", on_empty_memory=True),
    "steps": Arm("steps"),
    "auto": Arm("auto"),
    "facts": Arm("facts"),
    "interleaved": Arm("facts", interleave=True),
}
ARMS_FOR_STEPS = ["off", "random", "task", "empty", "steps", "auto"]
ARMS_FOR_FACTS = ["off", "facts", "interleaved"]
ARMS_FOR_WORLDS = ["off", "nearest", "lessons"]
