"""Reading a file as `import` does."""

import json

from hippostream import Settings
from hippostream.importer.containers import File
from hippostream.importer.reading import Read, SourceReader
from hippostream.importer.rows import FileRow
from hippostream.privacy.redaction import Redactor


def reader(tenant="default", **options):
    return SourceReader(tenant, Redactor(Settings()), **options)


def read_file(path, **options):
    """Each row's source, or its line and why it was refused."""
    results = reader(**options).read(File(path))
    return [r.source if isinstance(r, Read) else (r[0], str(r[1])) for r in results]


def read_row(row, **options):
    return reader(**options).read_row(FileRow(1, row)).source


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
