"""Does a booking or order code bring first a run that holds it?"""

import re
from pathlib import Path

import orjson

from benchmarks.recall.sets import fill, runs_of, sources_of
from hippostream import Client

CODES = {
    "airline": re.compile(r"\b(?!HAT\d)(?=\d*[A-Z])[A-Z\d]{6}\b"),  # HAT and digits is a flight
    "retail": re.compile(r"#W\d{7}"),
}


async def measure(client: Client, data: Path) -> None:
    for name, pattern in CODES.items():
        await fill(client, name, sources_of(data, name))
        texts = [
            orjson.dumps([message for message in run if message["role"] != "system"]).decode()
            for run in runs_of(data, name)
        ]
        codes = sorted({code for text in texts for code in pattern.findall(text)})
        first = sure_of_nothing = 0
        for code in codes:
            [item] = await client.recall(code, tenant=name, limit=1)
            first += code.lstrip("#") in texts[int(item.source_id)]
            neighbour = code[:-1] + ("8" if code.endswith("7") else "7")
            is_held = any(neighbour in text for text in texts)
            found = await client.recall(neighbour, tenant=name, min_relevance=0.3)
            sure_of_nothing += bool(found) and not is_held
        print(f"{name}: {first} of {len(codes)} codes bring a run that holds them first")
        print(f"{name}: with its last character changed, {sure_of_nothing} bring anything related")
