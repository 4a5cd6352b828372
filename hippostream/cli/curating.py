"""The commands that judge what the memory holds, or take it out."""

import sys
from argparse import Namespace
from collections.abc import Awaitable

from hippostream.cli.output import format_recalled, print_json, printable
from hippostream.cli.patience import patience
from hippostream.client import Client
from hippostream.schemas import Feedback, Receipt, Retraction
from hippostream.settings import Settings

_FEEDBACK_FLAGS = ("tenant", "correct", "problem_id", "source_id", "used", "updated_at")


async def feedback(arguments: Namespace, settings: Settings) -> int:
    fields = {name: value for name, value in vars(arguments).items() if name in _FEEDBACK_FLAGS}
    verdict = Feedback.model_validate(fields)
    async with Client(settings) as client:
        receipt = await _wait(arguments, client.feedback(verdict, timeout=None))
    return _report(arguments, [receipt], verdict.subject)


async def retract(arguments: Namespace, settings: Settings) -> int:
    retractions = [
        Retraction(source_id=source_id, tenant=arguments.tenant, updated_at=arguments.updated_at)
        for source_id in arguments.source_ids
    ]
    receipts = []
    async with Client(settings) as client:
        for retraction in retractions:
            is_held = await client.source(retraction.source_id or "", tenant=retraction.tenant)
            receipt = await _wait(arguments, client.retract(retraction, timeout=None))
            if not is_held:
                warning = "the tenant had no such source; one that comes later is turned away"
                receipt = receipt.model_copy(update={"warnings": [*receipt.warnings, warning]})
            receipts.append(receipt)
    return _report(arguments, receipts)


async def remove_tenant(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        receipt = await _wait(arguments, client.remove_tenant(arguments.tenant))
    return _report(arguments, [receipt], arguments.tenant)


async def reinstate(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        pardon = client.reinstate(arguments.item_id, tenant=arguments.tenant, timeout=None)
        receipt = await _wait(arguments, pardon)
    return _report(arguments, [receipt], arguments.item_id)


async def retired(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        items = await client.retired(tenant=arguments.tenant)
    if arguments.json:
        print_json({"retired": [each.model_dump() for each in items]})
        return 0
    blocks = [
        f"{each.item.id}: {each.right} right, {each.wrong} wrong\n{format_recalled(each.item)}"
        for each in items
    ]
    print("\n\n".join(blocks) or f"The tenant {arguments.tenant!r} has no retired items.")
    return 0


async def influenced(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        answers = await client.influenced(arguments.source_id, tenant=arguments.tenant)
    if arguments.json:
        print_json({"answers": [each.model_dump() for each in answers]})
        return 0
    lines = [f"{a.problem_id}, through {a.through}" if a.through else a.problem_id for a in answers]
    print(printable("\n".join(lines) or f"No recent answer cites {arguments.source_id!r}."))
    return 0


async def _wait(arguments: Namespace, receipt: Awaitable[Receipt]) -> Receipt:
    async with patience(arguments.timeout, "receipt", "stream-worker"):
        return await receipt


def _report(arguments: Namespace, receipts: list[Receipt], subject: str | None = None) -> int:
    if arguments.json:
        dumped = [receipt.model_dump() for receipt in receipts]
        print_json(dumped[0] if len(dumped) == 1 else {"receipts": dumped})
    for receipt in receipts:
        name = subject or receipt.event_id
        notes = [receipt.error.message] if receipt.error else receipt.warnings
        if receipt.status == "superseded":
            notes = ["something dated later holds; overrule it with a later --updated-at"]
        if not arguments.json:
            print(printable(f"{name}: {receipt.status}"))
        for note in notes:
            print(printable(f"{name}: {note}"), file=sys.stderr)
    return int(any(receipt.status in ("rejected", "superseded") for receipt in receipts))
