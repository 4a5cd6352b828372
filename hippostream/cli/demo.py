"""The `demo` command: the real pipeline, on a stack that is gone afterwards."""

import asyncio
import logging
import textwrap
from argparse import Namespace
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from hippostream.cli.output import format_answer, print_json
from hippostream.client import Client
from hippostream.schemas import Answer, Mode, Problem, Trajectory
from hippostream.settings import Settings
from hippostream.stack.local import local_stack, on_free_ports

log = logging.getLogger(__name__)

_MAX_TOKENS = 200


@dataclass(frozen=True)
class Comparison:
    problem: str
    expected_answer: str
    without_memory: Answer
    with_memory: Answer


async def demo(arguments: Namespace, settings: Settings) -> int:
    with TemporaryDirectory(prefix="hippostream-demo-") as home:
        settings = on_free_ports(settings, Path(home))
        async with local_stack(settings) as stack, Client(settings) as client:
            comparisons = await stack.while_healthy(_compare(client, arguments.tenant))
            log.info("Stopping.")
    if arguments.json:
        print_json({"problems": [_as_json(comparison) for comparison in comparisons]})
    else:
        _print(comparisons)
    answers = [a for each in comparisons for a in (each.without_memory, each.with_memory)]
    return 1 if any(answer.error for answer in answers) else 0


async def _compare(client: Client, tenant: str) -> list[Comparison]:
    solved = [Trajectory(**row, tenant=tenant) for row in _rows("solved.jsonl")]
    log.info("Publishing %d solved problems.", len(solved))
    await asyncio.gather(*map(client.remember, solved))
    log.info("The memory holds %d steps.", (await client.stats(tenant=tenant)).steps)

    new = _rows("new.jsonl")
    log.info("Asking %d new problems, without memory and then with it.", len(new))

    async def ask_all(memory: Mode) -> list[Answer]:
        problems = [
            Problem(problem=row["problem"], tenant=tenant, memory=memory, max_tokens=_MAX_TOKENS)
            for row in new
        ]
        return await asyncio.gather(*map(client.ask, problems))

    return [
        Comparison(row["problem"], row["expected_answer"], without, with_)
        for row, without, with_ in zip(
            new, await ask_all("off"), await ask_all("auto"), strict=True
        )
    ]


def _rows(name: str) -> list[dict[str, Any]]:
    lines = (files(__package__) / "demo_data" / name).read_bytes().splitlines()
    return [orjson.loads(line) for line in lines]


def _as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        name: value.model_dump() if isinstance(value, Answer) else value
        for name, value in vars(comparison).items()
    }


def _print(comparisons: list[Comparison]) -> None:
    for each in comparisons:
        print(f"\n{'=' * 79}\n{textwrap.fill(each.problem, 79)}\nExpected: {each.expected_answer}")
        for title, answer in (("Without", each.without_memory), ("With", each.with_memory)):
            print(f"\n{title} memory\n{textwrap.indent(format_answer(answer), '  ')}")
    print(f"\n{'=' * 79}\n{'Expected':10}{'Without memory':34}With memory")
    for each in comparisons:
        print(
            f"{each.expected_answer:10}{_brief(each.without_memory):34}{_brief(each.with_memory)}"
        )
    print("\nThese are the model's own answers, right or wrong. `hippostream up` is next.")


def _brief(answer: Answer) -> str:
    """The end of an answer, which is where a reply that states none has its result."""
    text = " ".join(answer.answer.split()) or answer.status
    return text if len(text) <= 30 else f"...{text[-27:]}"
