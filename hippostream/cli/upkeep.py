"""The commands that back up the memory, and make it anew."""

from argparse import Namespace

from hippostream.cli.output import print_json, progress_bar
from hippostream.cli.patience import patience
from hippostream.client import Client
from hippostream.settings import Settings


async def export(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        counts = await client.export(arguments.file, tenant=arguments.tenant)
    _print_counts(arguments, counts, f"Wrote {arguments.file}")
    return 0


async def restore(arguments: Namespace, settings: Settings) -> int:
    async with (
        Client(settings) as client,
        patience(arguments.timeout, "receipt", "stream-worker") as progressed,
    ):
        with progress_bar("Restoring") as show:

            def report(done: int, total: int) -> None:
                progressed()
                show(done, total)

            counts = await client.restore(
                arguments.file, tenant=arguments.tenant, timeout=None, progress=report
            )
    _print_counts(arguments, counts, f"Restored {arguments.file}")
    return 1 if "rejected" in counts else 0


async def rebuild(arguments: Namespace, settings: Settings) -> int:
    async with Client(settings) as client:
        if arguments.abort:
            aborted = await client.abort_rebuild()
            result = {"aborted": aborted}
            text = "The rebuild is given up." if aborted else "No rebuild is under way."
        else:
            with progress_bar("Replaying") as show:
                rebuilt = await client.rebuild(
                    from_export=arguments.export, allow_gaps=arguments.allow_gaps, progress=show
                )
            result = rebuilt.model_dump()
            lost = f" The log had lost {rebuilt.missing:,}." if rebuilt.missing else ""
            text = (
                f"Replayed {rebuilt.replayed:,} records.{lost} "
                f"Live now: embedder {rebuilt.embedder}, shards {rebuilt.shards}."
            )
    if arguments.json:
        print_json(result)
    else:
        print(text)
    return 0


def _print_counts(arguments: Namespace, counts: dict[str, int], action: str) -> None:
    if arguments.json:
        print_json(counts)
    else:
        listed = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        print(f"{action}: {listed or 'nothing'}.")
