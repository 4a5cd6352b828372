import pytest

from hippostream.importer.containers import File
from hippostream.importer.reading import Read
from tests.support.files import reader


class Result:
    def __init__(self, path, **options):
        file = File(path)
        reads = list(reader(**options).read(file))
        self.sources = [read.source for read in reads if isinstance(read, Read)]
        self.causes = [str(read[1]) for read in reads if not isinstance(read, Read)]
        self.container, self.warnings = file.container, file.warnings

    @property
    def document(self):
        assert self.causes == []
        [document] = self.sources
        return document

    @property
    def pages(self):
        return [page.strip() for page in self.document.text.split("\f")]

    @property
    def cause(self):
        assert self.sources == []
        [cause] = self.causes
        return cause


@pytest.fixture
def read(tmp_path):
    def read(content, name="file", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Result(tmp_path / name, **options)

    return read
