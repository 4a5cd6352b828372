"""The one place that spells topic names."""

from dataclasses import dataclass

from hippostream.schemas.inputs import Event


@dataclass(frozen=True)
class Topics:
    namespace: str

    @property
    def trajectories(self) -> str:
        return f"{self.namespace}.trajectories"

    @property
    def documents(self) -> str:
        return f"{self.namespace}.documents"

    @property
    def feedback(self) -> str:
        return f"{self.namespace}.feedback"

    @property
    def retractions(self) -> str:
        return f"{self.namespace}.retractions"

    @property
    def journal(self) -> str:
        """Changes to the memory that no input states."""
        return f"{self.namespace}.journal"

    @property
    def problems(self) -> str:
        return f"{self.namespace}.problems"

    @property
    def answers(self) -> str:
        return f"{self.namespace}.answers"

    @property
    def receipts(self) -> str:
        return f"{self.namespace}.receipts"

    @property
    def dead_letters(self) -> str:
        return f"{self.namespace}.dead-letters"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.trajectories, self.documents, self.feedback, self.retractions, self.problems

    @property
    def replayed(self) -> tuple[str, ...]:
        """What the memory is made of, in the order of a replay: what was taken out comes first."""
        return self.retractions, self.journal, self.trajectories, self.documents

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
            "problem": self.problems,
        }[event.kind]

    def stream_group(self, topic: str) -> str:
        return f"{self.namespace}.stream-workers.{topic.rpartition('.')[2]}"
