"""The one place that spells topic names."""

from dataclasses import dataclass

from hippostream.schemas.inputs import Event


class _Topic:
    """Is named after its attribute, within the namespace."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.replace("_", "-")

    def __get__(self, topics: "Topics | None", owner: type) -> str:
        return f"{topics.namespace}.{self._name}" if topics else self._name


@dataclass(frozen=True)
class Topics:
    namespace: str

    trajectories, documents, feedback, retractions = _Topic(), _Topic(), _Topic(), _Topic()
    problems, answers, receipts, dead_letters = _Topic(), _Topic(), _Topic(), _Topic()
    lessons = _Topic()
    journal = _Topic()
    """Changes to the memory that no input states."""
    keys_required = _Topic()
    """Stays empty. Its existence says that an API key has been made, and outlives Redis."""
    revoked_keys = _Topic()
    """The ids of the API keys that have been revoked."""

    @property
    def inputs(self) -> tuple[str, ...]:
        sources = self.trajectories, self.documents
        return *sources, self.feedback, self.retractions, self.lessons, self.problems

    @property
    def replayed(self) -> tuple[str, ...]:
        """What the memory is made of, in the order of a replay: what was taken out comes first."""
        return self.retractions, self.journal, self.lessons, self.trajectories, self.documents

    @property
    def streamed(self) -> tuple[str, ...]:
        """What the stream workers read."""
        return *self.replayed, self.feedback

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.answers, self.receipts, self.dead_letters

    @property
    def all(self) -> tuple[str, ...]:
        return *self.inputs, *self.outputs, self.journal

    @property
    def groups(self) -> tuple[str, ...]:
        return *map(self.stream_group, self.streamed), self.query_group

    @property
    def query_group(self) -> str:
        return f"{self.namespace}.query-workers"

    def of(self, event: Event) -> str:
        return {
            "trajectory": self.trajectories,
            "document": self.documents,
            "feedback": self.feedback,
            "retraction": self.retractions,
            "lesson": self.lessons,
            "problem": self.problems,
        }[event.kind]

    def stream_group(self, topic: str) -> str:
        return f"{self.namespace}.stream-workers.{topic.rpartition('.')[2]}"
