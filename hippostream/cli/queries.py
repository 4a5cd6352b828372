"""The commands that ask something of the memory."""

from argparse import Namespace

from hippostream.cli.output import format_answer, format_recalled, format_source, print_json
from hippostream.cli.patience import patience
from hippostream.client import Client
from hippostream.errors import HippostreamError
from hippostream.schemas import Problem
from hippostream.settings import Settings


async def ask(arguments: Namespace, settings: Settings) -> int:
    problem = Problem(
        problem=arguments.text,
        id=arguments.id,
        tenant=arguments.tenant,
        memory=arguments.memory,
        problem_type=arguments.problem_type,
        max_tokens=settings.max_tokens if "max_tokens" in arguments else None,
    )
    async with Client(settings) as client, patience(arguments.timeout, "answer", "query-worker"):
        answer = await client.ask(problem, timeout=None)
    if arguments.json:
        print_json(answer.model_dump())
    else:
        print(format_answer(answer))
    return 1 if answer.error else 0


async def recall(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        steps = await client.recall(
            arguments.text,
            tenant=arguments.tenant,
            limit=arguments.limit,
            correct_only=arguments.correct_only,
        )
    items = [item for item in steps if item.kind == arguments.kind]
    if arguments.json:
        print_json({"items": [item.model_dump() for item in items]})
    elif items:
        print("\n\n".join(map(format_recalled, items)))
    else:
        print(f"The tenant {arguments.tenant!r} has no such {arguments.kind}s.")
    return 0


async def show(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        source = await client.source(arguments.source_id, tenant=arguments.tenant)
    if not source:
        raise HippostreamError(
            f"The tenant {arguments.tenant!r} has no trajectory {arguments.source_id!r}."
        )
    if arguments.json:
        print_json({**source.model_dump(), "step_ids": source.step_ids})
    else:
        print(format_source(source))
    return 0


async def stats(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        counts = (await client.stats(tenant=arguments.tenant)).model_dump()
    if arguments.json:
        print_json(counts)
    else:
        for name, count in counts.items():
            print(f"{name.replace('_', ' '):14}{count:>12,}")
    return 0
