import io
import re
import zipfile
from functools import partial
from itertools import dropwhile, repeat

import pytest

from hippostream import Refusal
from hippostream.importer.confinement import Allowance, Confinement
from tests.support.samples.files import handbook_pdf, hostile_files


@pytest.mark.slow
@pytest.mark.timeout(1800)  # the reader runs at a low priority
def test_a_hostile_file_is_refused_and_the_next_is_read(read):
    for name, (content, cause) in hostile_files().items():
        assert re.search(cause, read(content, name).cause), name
    assert read(handbook_pdf()).document.title == "Handbook"


@pytest.mark.parametrize(
    ("job", "cause"),
    [(partial(dropwhile, bool, repeat(1)), "limit of 1 s"), (partial(bytearray, 10**9), "64 MiB")],
    ids=["time", "memory"],
)
def test_a_job_is_stopped_at_its_allowance(job, cause):
    with pytest.raises(Refusal, match=cause):
        list(Confinement().run(job, Allowance(seconds=1, mebibytes=64)))


@pytest.mark.parametrize(
    ("member", "cause"), [("ppt/presentation.xml", "PowerPoint"), ("notes.md", "unpack it")]
)
def test_another_kind_of_archive_is_named(read, member, cause):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(member, "x")
    assert cause in read(file.getvalue()).cause
