"""The one place that spells topic names."""

from dataclasses import dataclass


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
        return self.trajectories, self.documents, self.problems

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.answers, self.receipts, self.dead_letters

    @property
    def query_group(self) -> str:
        return f"{self.namespace}.query-workers"

    def stream_group(self, generation: str) -> str:
        return f"{self.namespace}.stream-workers.{generation}"

    def document_group(self, generation: str) -> str:
        return f"{self.stream_group(generation)}.documents"
