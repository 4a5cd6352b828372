"""Does advice name a repair, warn rightly, keep silent, and keep customers apart?

python -m benchmarks.advice.replay DATA [repairs] [warnings] [silence] [privacy]

It needs the Redis of `hippostream up`. No run is given with its outcome or its data subject.
"""

import argparse
import asyncio
import re
import secrets
from collections import Counter
from pathlib import Path
from statistics import mean

import orjson

from benchmarks.advice import cases
from benchmarks.advice.cases import FIRST_CASE, SQL, Message, Run, runs_in
from hippostream import Client, Settings, Trajectory
from hippostream.intervals import share
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.model.precedent import Terms
from hippostream.memory.model.trajectory import StoredTrajectory


class Bench:
    def __init__(self, client: Client, data: Path) -> None:
        self.client, self.data = client, data
        self._filled: set[str] = set()

    async def fill(self, tenant: str, runs: list[Run]) -> None:
        if tenant not in self._filled:
            self._filled.add(tenant)
            events = (
                Trajectory(id=run["id"], tenant=tenant, messages=run["messages"]) for run in runs
            )
            await (await self.client.memory()).apply(
                [arrival_of(each, time) for time, each in enumerate(events, 1)], {}
            )

    async def sql_cases(self, name: str) -> list[Run]:
        runs = runs_in(self.data, name)
        await self.fill(name, [run for run in runs if run["task"] < FIRST_CASE])
        return [run for run in runs if run["task"] >= FIRST_CASE]

    async def advice(self, tenant: str, messages: list[Message], run_id: str | None = None) -> str:
        return (await self.client.advise(messages, tenant=tenant, run_id=run_id)).advice or ""

    async def nearest_run(self, tenant: str, messages: list[Message]) -> str:
        [item, *_] = await self.client.recall(
            problem=messages[0]["content"], tenant=tenant, limit=20
        )
        source = await self.client.source(item.source_id, tenant=tenant)
        assert isinstance(source, StoredTrajectory)
        return "\n".join([source.problem, *source.steps])

    async def recall(self, tenant: str, messages: list[Message]) -> str:
        items = await self.client.recall(messages=messages, tenant=tenant)
        return orjson.dumps([item.model_dump() for item in items]).decode().replace("\\n", "\n")

    async def repairs(self) -> None:
        for name in SQL:
            found = list(cases.repair_cases(await self.sql_cases(name)))
            for way in (self.advice, self.nearest_run, self.recall):
                texts = [await way(name, messages) for messages, _ in found]
                hits = [
                    needed <= cases.words_in(t) for t, (_, needed) in zip(texts, found, strict=True)
                ]
                print(
                    f"{name}, {way.__name__}: {shown(hits)}",
                    f"{mean(map(len, texts)):,.0f} characters",
                )

    async def warnings(self) -> None:
        for name in SQL:
            warned: dict[bool, list[bool]] = {True: [], False: []}
            for messages, fails in cases.warning_cases(await self.sql_cases(name)):
                warned[fails].append(bool(await self.advice(name, messages)))
            print(
                f"{name}: failing calls {shown(warned[True])}; working calls {shown(warned[False])}"
            )

    async def silence(self) -> None:
        await self.fill("others", runs_in(self.data, "bash-gpt4") + runs_in(self.data, "retail"))
        runs = [run["messages"] for name in SQL for run in runs_in(self.data, name)]
        starts = [not await self.advice("others", messages[:1]) for messages in runs]
        failures = [
            not await self.advice("others", m[:end]) for m in runs for end in cases.failure_ends(m)
        ]
        print(f"silent at starts {shown(starts)}; at failures {shown(failures)}")

    async def privacy(self) -> None:
        """Each run is in the memory, and is left out of its own advice by its id."""
        for name in ("retail", "airline"):
            await self.fill(name, runs := runs_in(self.data, name))
            anybodys = "|".join(
                map(re.escape, {each for run in runs for each in cases.personal_data(run)})
            )
            leak = re.compile(rf"(?<![a-z\d])(?:{anybodys})(?![a-z\d])", re.IGNORECASE)
            outlines = {
                run["id"]: StoredTrajectory.of(Trajectory(messages=run["messages"])).calls
                for run in runs
            }
            repaired = {
                id_: {Terms.failure(c) for c in calls if c.repair}
                for id_, calls in outlines.items()
            }
            texts = [
                orjson.dumps(
                    [f.model_dump() for f in await self.client.failures(tenant=name)]
                ).decode()
            ]
            counts, helped = Counter[str](), []
            for run in runs:
                failed = (call for call in outlines[run["id"]] if call.error is not None)
                for end in range(1, len(run["messages"]) + 1):
                    advice = await self.client.advise(
                        run["messages"][:end], tenant=name, run_id=run["id"]
                    )
                    await self.forget_what_was_told(name, run["id"])
                    counts.update({"moments": bool(advice.trigger), "advised": bool(advice.advice)})
                    texts.append(advice.model_dump_json())
                    if advice.trigger == "failure":
                        kind = Terms.failure(next(failed))
                        if any(
                            kind in kinds for id_, kinds in repaired.items() if id_ != run["id"]
                        ):
                            helped.append(bool(advice.advice))
            leaks = [found for text in texts for found in leak.findall(text)]
            print(
                f"{name}: {dict(counts)}; personal values {leaks};",
                f"errors that another run repaired, advised {shown(helped)}",
            )

    async def forget_what_was_told(self, tenant: str, run_id: str) -> None:
        """Or a run would hear each piece of advice once, and most moments would go untested."""
        runs = (await self.client.memory()).runs
        run = await runs.get(tenant, run_id)
        for given in run.given if run else ():
            await runs.drop(tenant, run_id, given)


def shown(outcomes: list[bool]) -> str:
    found = share(outcomes)
    interval = f"{found.low:.1%} to {found.high:.1%}"
    return f"{sum(outcomes)} of {len(outcomes)}, {found.value:.1%} ({interval})"


async def main(data: Path, parts: list[str]) -> None:
    settings = Settings(namespace=f"advice-{secrets.token_hex(4)}")
    async with Client(settings) as client:
        bench = Bench(client, data)
        try:
            for part in parts or ("repairs", "warnings", "silence", "privacy"):
                await getattr(bench, part)()
        finally:
            await (await client.memory()).database.delete_matching(f"{settings.namespace}:*")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data, arguments.parts))
