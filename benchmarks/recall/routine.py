"""Are distinct trajectories found among 20,000 routine ones, in whichever order they came?"""

import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.recall.sets import fill, sources_of
from hippostream import Client, Trajectory
from hippostream.memory import Recall

DISTINCT, ROUTINE = 100, 20_000
NAMES = "Ann Bo Chen Dara Emil Fatima Gus Hana Ivo Jun Kira Leo Mina Nils Omar Pia Raj Sara".split()
THINGS = "kettle lamp chair monitor jacket tent blender drill rug scarf".split()
TOWNS = "Oslo Lima Perth Turin Osaka Denver Accra Porto".split()


def alike(number: int) -> Trajectory:
    steps = [f"Look up order {number}.", "Tell the customer that it has shipped."]
    return Trajectory(problem=f"Where is my order {number}?", steps=steps)


def nearly_alike(number: int) -> Trajectory:
    name, thing, town = map(random.Random(number).choice, (NAMES, THINGS, TOWNS))
    return Trajectory(
        problem=f"This is {name} from {town}. Where is my {thing}? The order is {number}.",
        steps=[f"Look up the {thing} for {name}.", f"Tell {name} that it has reached {town}."],
    )


async def measure(client: Client, data: Path) -> None:
    distinct = sources_of(data, "gsm8k")[:DISTINCT]
    kinds: list[Callable[[int], Trajectory]] = [alike, nearly_alike]
    for kind in kinds:
        routine = [kind(100_001 + n) for n in range(ROUTINE)]
        both = [*distinct, *routine]
        orders = {
            "first": both,
            "last": both[::-1],
            "mixed": random.Random(0).sample(both, len(both)),
        }
        for order, sources in orders.items():
            await fill(client, tenant := f"{kind.__name__}-{order}", sources)
            memory, by_recall, by_vector = await client.memory(), 0, 0
            for source in distinct:
                assert isinstance(source, Trajectory)
                [item] = await client.recall(source.problem, tenant=tenant, limit=1)
                by_recall += item.source_id == source.id
                examples = await memory.recall(Recall.examples, tenant, source.problem or "", 1)
                by_vector += [match.source_id for match in examples or ()] == [source.id]
            print(
                f"{tenant}: a recall finds {by_recall}, and vectors alone {by_vector}", flush=True
            )
