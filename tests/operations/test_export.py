import gzip
import json

import pytest

from hippostream import Client, HippostreamError, Trajectory
from hippostream.operations.export_file import ExportFile
from tests.support.memory import APPLES
from tests.support.samples.history import FORMAT_1, everything, make_history

EXPORT = (FORMAT_1 / "export.jsonl").read_bytes()


async def test_a_restore_gives_the_same_records_and_survives_a_rebuild(
    workers, client, settings, tmp_path
):
    workers.stream()
    workers.query()
    await make_history(client)
    path = tmp_path / "export.jsonl.gz"
    counts = await client.export(path)
    assert (counts["source"], counts["tombstone"], counts["verdict"]) == (6, 1, 2)

    elsewhere = {"namespace": f"{settings.namespace}-2"}
    workers.stream(**elsewhere)
    async with Client(settings.model_copy(update=elsewhere)) as other:
        assert (await other.restore(path))["indexed"] == 6
        assert "indexed" not in await other.restore(path)
        assert await everything(other) == await everything(client)
        await other.rebuild()
        assert await everything(other) == await everything(client)
        assert (await other.remember(Trajectory(**APPLES))).status == "duplicate"
        with pytest.raises(HippostreamError, match="another Kafka cluster or namespace"):
            await other.rebuild(from_export=path)


async def test_a_restore_brings_back_a_removed_tenant_and_no_retracted_source(workers, client):
    workers.stream()
    await client.retract("apples")
    await client.remove_tenant("acme")
    await client.restore(FORMAT_1 / "export.jsonl", tenant="acme")
    assert (await client.stats(tenant="acme")).steps == 2
    assert (await client.stats()).steps == 0
    await client.restore(FORMAT_1 / "export.jsonl")
    assert (await client.stats()).trajectories == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (EXPORT[: len(EXPORT) * 9 // 10], "truncated"),
        (EXPORT[: EXPORT.rindex(b'{"end"')], "truncated"),
        (EXPORT[:-9], "truncated|damaged"),
        (gzip.compress(EXPORT)[:-99], "truncated"),
        (b"", "not an export"),
        (json.dumps(APPLES).encode(), "not an export"),
        (EXPORT.replace(b'"version":1', b'"version":99'), "newer"),
        (EXPORT.replace(b"Tom gives", b"Tim gives"), "checksum"),
        (EXPORT.replace(b'"type":"ruling"', b'"type":"?"'), "damaged at line"),
        (EXPORT + EXPORT, "checksum"),
    ],
    ids=range(10),
)
async def test_an_unsound_file_is_refused_before_anything_is_written(
    client, kafka, tmp_path, content, cause
):
    (path := tmp_path / "export").write_bytes(content)
    with pytest.raises(HippostreamError, match=cause):
        await client.restore(path)
    assert kafka.seen("journal") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_that_an_editor_saved_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "export").write_text(EXPORT.decode() + "\n", encoding, newline="\r\n")
    assert list(ExportFile(path).changes()) == list(ExportFile(FORMAT_1 / "export.jsonl").changes())


async def test_a_file_that_cannot_be_written_is_named(client, memory, kafka):
    with pytest.raises(HippostreamError, match="Cannot write"):
        await client.export(FORMAT_1 / "export.jsonl" / "inside")


async def test_an_export_that_is_replaced_after_its_check_is_not_read(workers, client, tmp_path):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await client.export(path := tmp_path / "export.jsonl")
    checked = ExportFile(path)
    await client.export(path, tenant="default")
    with pytest.raises(HippostreamError, match="has been replaced"):
        next(checked.changes())
