import asyncio
import shutil
from collections import Counter
from functools import cache

import pytest

from hippostream import Document, HippostreamError
from hippostream.importer.sync import Sync
from tests.support.files import json_lines, reader
from tests.support.samples.files import handbook_pdf

FILES = {"bees.md": "Bees fly.", "deep/ants.md": "Ants dig.", "deep/wasps.txt": "Wasps sting."}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "notes", FILES)


@pytest.fixture
def sync(client, workers):
    start_worker = cache(workers.stream)

    async def sync(folder, dry_run=False):
        start_worker()
        return await Sync(reader(), client, lambda _: None, dry_run=dry_run).run([folder])

    return sync


@pytest.fixture
def held(client):
    async def held():
        listed = (await client.sources(limit=100)).sources
        return Counter([(await client.source(source.id)).text for source in listed])

    return held


def counts(summary):
    return {name: count for name, count in summary.counts.items() if count and name != "read"}


async def test_the_memory_follows_edits_deletions_and_returns(sync, held, folder):
    assert counts(await sync(folder)) == {"indexed": 3}

    write(folder, {"bees.md": "Bees hum."})
    (folder / "deep/ants.md").unlink()
    assert "deep/ants.md: a sync would retract 1" in (await sync(folder, dry_run=True)).warnings[0]
    assert await held() == Counter(FILES.values())
    assert counts(await sync(folder)) == {"indexed": 1, "duplicate": 1, "retracted": 1}
    assert await held() == Counter(["Bees hum.", "Wasps sting."])

    assert counts(await sync(write(folder, FILES))) == {"indexed": 2, "duplicate": 1}
    assert await held() == Counter(FILES.values())


async def test_rows_follow_their_file_whatever_time_they_state(sync, held, folder, kafka):
    rows = [{"id": "a", "text": "Old.", "updated_at": "2020-01-01T00:00:00Z"}, {"text": "Gone."}]
    await sync(write(folder, {"rows.jsonl": json_lines(rows)}))
    await sync(folder)
    assert len(await kafka.records("documents", 5)) == 5

    earlier = {"id": "a", "text": "New.", "updated_at": "2019-01-01T00:00:00Z"}
    summary = await sync(
        write(folder, {"rows.jsonl": json_lines([earlier, {"text": "Hers.", "tenant": "her"}])})
    )
    assert "a sync is of one tenant" in summary.rejections[0].message
    assert await held() == Counter([*FILES.values(), "New.", "Gone."])
    await sync(write(folder, {"rows.jsonl": json_lines([earlier])}))
    assert await held() == Counter([*FILES.values(), "New."])


async def test_a_renamed_or_moved_folder_doubles_nothing(sync, held, folder, tmp_path):
    await sync(folder)
    (folder / "deep").rename(folder / "deeper")
    await sync(folder)
    assert await held() == Counter(FILES.values())

    moved = shutil.copytree(folder, tmp_path / "on another disk")
    shutil.rmtree(folder)
    assert counts(await sync(moved)) == {"duplicate": 3}

    renamed = write(moved.rename(tmp_path / "renamed"), {"bees.md": "Bees hum."})
    (renamed / "deeper/ants.md").unlink()
    await sync(renamed)
    assert await held() == Counter(["Bees hum.", "Wasps sting."])

    await sync(write(folder, {"bees.md": "A new folder has the old name."}))
    assert (await held()).total() == 3


async def test_what_cannot_be_read_retracts_nothing(sync, held, folder, tmp_path):
    await sync(write(folder, {"handbook.pdf": handbook_pdf()}))
    before = await held()

    write(folder, {"handbook.pdf": handbook_pdf()[:300]})
    (folder / "bees.md").unlink()
    (folder / "bees.md").symlink_to(tmp_path / "on a disk that is not mounted")
    assert counts(await sync(folder)) == {"duplicate": 2, "rejected": 1}

    shutil.rmtree(folder)
    with pytest.raises(HippostreamError, match="No such file or folder"):
        await sync(folder)
    folder.mkdir()
    assert "nothing is retracted" in (await sync(folder)).warnings[0]
    assert await held() == before


async def test_a_subfolder_that_has_become_a_link_keeps_its_sources(sync, folder, tmp_path):
    await sync(write(folder, {"moths/at night/flight.md": "Moths flutter."}))
    (folder / "moths").symlink_to((folder / "moths").rename(tmp_path / "another disk"))
    assert (await sync(folder)).retracted == 0


async def test_other_folders_and_other_sources_are_left_alone(sync, held, folder, client, tmp_path):
    row = {"id": "shared", "text": "Moths flutter."}
    await sync(write(folder, {"rows.jsonl": json_lines([row])}))
    await client.remember(Document(**row, metadata={"synced": True}))
    copy = shutil.copytree(folder, tmp_path / "copy")
    await sync(copy)
    (copy / "rows.jsonl").unlink()
    await sync(copy)

    folder.rename(tmp_path / "away for now")
    await sync(write(tmp_path / "other", {"bees.md": "Bees fly.", "deep/ants.md": "Ants march."}))
    assert await held() == Counter(
        [*FILES.values(), row["text"]] * 2 + ["Bees fly.", "Ants march."]
    )


async def test_a_forgotten_persons_rows_stay_out_and_their_new_ones_go_in(
    sync, held, folder, client, kafka
):
    hers = {"id": "a", "text": "She lives in Leith.", "data_subject": "ann"}
    await sync(write(folder, {"rows.jsonl": json_lines([hers])}))
    write(folder, {"never synced.jsonl": json_lines([hers | {"id": "b"}])})
    await client.forget("ann")
    new = hers | {"id": "c", "text": "She has moved."}
    await asyncio.sleep(0.02)  # a file's time may lag by a tick of the kernel's clock
    summary = await sync(write(folder, {"rows.jsonl": json_lines([hers, new])}))
    assert counts(summary) == {"indexed": 1, "duplicate": 3, "retracted": 2}
    assert "its data subject was forgotten" in summary.warnings[0]
    assert await held() == Counter([*FILES.values(), new["text"]])
    assert kafka.size("documents") == 5
