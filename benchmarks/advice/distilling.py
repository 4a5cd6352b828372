"""What does the distiller propose, for a made-up fleet with a planted rule and for failed runs?

    HIPPOSTREAM_LLM_URL=... python -m benchmarks.advice.distilling DATA replies.jsonl

It needs no other service. Replies are kept in the file, so a second run goes on from the first.
"""

import argparse
import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

import orjson

from benchmarks.advice.cases import Run, runs_in
from hippostream import Settings, Trajectory
from hippostream.distiller.cases import case_of
from hippostream.distiller.checks import Dropped, rule_in
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import LocalEvidence
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models import open_llm
from hippostream.models.llm import LLM, Message, Meter
from hippostream.schemas.fields import digest
from tests.support.samples.runs import acts, says

PLANTED = "A fragile parcel needs add_padding before ship_parcel."
_NAMES = "Amara Bruno Chen Dalia Emeka Farid Greta Hugo Imani Jonas Keiko Luca".split()
_GOODS = "vase boots mirror blanket teapot rope lamp towel bowl jacket clock saddle".split()


def planted_fleet() -> Iterator[Run]:
    """Every second parcel is fragile, and half of those go without padding. No call fails."""
    for n, (name, goods) in enumerate(zip(_NAMES, _GOODS, strict=True)):
        order, is_fragile, is_padded = f"P{7310 + 17 * n}", n % 2 == 0, n % 4 == 0
        record = {"order_id": order, "customer": name, "item": goods, "fragile": is_fragile}
        messages = [
            *says("user", f"This is {name}. Please send out my {goods}, order {order}."),
            *acts("get_order", orjson.dumps(record).decode(), order_id=order),
            *(acts("add_padding", "done", order_id=order) if is_padded else []),
            *acts("print_label", "done", order_id=order),
            *acts("ship_parcel", '{"status": "shipped"}', order_id=order),
            *says("assistant", f"Your {goods} is on its way."),
        ]
        reward = int(is_padded or not is_fragile)
        yield {"id": order, "fleet": "planted", "reward": reward, "messages": messages}


async def reply_to(prompt: list[Message], llm: LLM, limit: int, file: Path) -> str:
    key = digest(llm.name, prompt)
    kept = map(orjson.loads, file.read_bytes().splitlines() if file.exists() else [])
    if found := next((each for each in kept if each["key"] == key), None):
        return str(found["reply"])
    async with aclosing(llm.stream(prompt, limit, meter := Meter())) as chunks:
        reply = "".join([chunk.text async for chunk in chunks])
    with file.open("ab") as lines:
        lines.write(orjson.dumps({"key": key, "reply": reply, "used": meter}) + b"\n")
    return reply


async def distill(rows: list[Run], count: int, settings: Settings, file: Path) -> None:
    """Prints the reply for so many failed runs, drawn at random, and what became of each."""
    evidence, runs = LocalEvidence(), {}
    for row in (each for each in rows if len(each["messages"]) > 1):
        outcome = "correct" if row["reward"] == 1 else "incorrect"
        fields = {"id": row["id"], "scope": row["fleet"], "messages": row["messages"]}
        runs[row["id"]] = run = StoredTrajectory.of(Trajectory(**fields, outcome=outcome))
        evidence.add(run.id, run.read_evidence(), run.outcome, run.scope)

    async def read(ids: Sequence[str]) -> dict[str, StoredTrajectory]:
        return {id_: runs[id_] for id_ in ids}

    failed = [run for run in runs.values() if run.outcome == "incorrect"]
    random.Random(0).shuffle(failed)
    standing, results = defaultdict[str, list[str]](list), Counter[str]()
    async with AsyncExitStack() as stack:
        stack.push_async_callback((llm := await open_llm(settings)).close)
        for run in failed[:count]:
            playbook = Playbook(evidence, run.scope, Agreement(Policy()), run.id)
            reply, result = "", "no_like_run"
            if case := await case_of(run, playbook, read):
                reply = await reply_to(case.prompt, llm, settings.token_limit, file)
                try:
                    standing[run.scope].append(rule_in(reply, case, standing[run.scope]))
                    result = "proposed"
                except Dropped as reason:
                    result = str(reason)
            results[result] += 1
            print(run.scope, run.id, result, " ".join(reply.split()), flush=True)
    print(dict(results))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--runs", type=int, default=20, help="how many failed runs of tau2")
    arguments, settings = parser.parse_args(), Settings()
    print("Planted:", PLANTED)
    await distill(list(planted_fleet()), len(_NAMES), settings, arguments.replies)
    if arguments.runs:
        await distill(runs_in(arguments.data, "tau2"), arguments.runs, settings, arguments.replies)


if __name__ == "__main__":
    asyncio.run(main())
