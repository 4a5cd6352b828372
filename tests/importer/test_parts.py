from functools import partial

import pytest

from hippostream.importer.publishing import Import
from tests.support.files import reader


@pytest.fixture
async def imported(client, workers, tmp_path, monkeypatch):
    """Imports a file, with a part for each sentence, and gives the parts that are stored."""
    monkeypatch.setattr("hippostream.importer.containers.prose._LONGEST_PART", 16)
    workers.stream()

    async def imported(*sentences):
        if sentences:
            (tmp_path / "notes.txt").write_text("\n\n".join(sentences))
        remember = partial(client.remember, timeout=None)
        await Import(reader(), remember, lambda _: None).run([tmp_path / "notes.txt"], client)
        listed = (await client.sources(limit=100)).sources
        return {(await client.source(each.id)).text: each.id for each in listed}

    return imported


async def test_an_edited_file_has_just_the_parts_that_it_now_holds(imported, client):
    bees, ants, wasps = "Bees fly far.", "Ants dig on.", "Wasps sting."
    assert set(await imported(bees, ants, wasps)) == {bees, ants, wasps}
    assert set(await imported(bees)) == {bees}
    parts = await imported(bees, wasps)
    assert set(parts) == {bees, wasps}

    await client.retract(parts[wasps])
    assert set(await imported()) == {bees}
