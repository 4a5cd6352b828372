"""The shape of the package and of its docs."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "hippostream"


def test_the_wheel_claims_one_name_and_holds_every_file(tmp_path):
    source = tmp_path / "source"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignored)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    shutil.copytree(PACKAGE, tmp_path / "flat" / "hippostream", ignore=ignored)
    files = (path for path in (tmp_path / "flat").rglob("*") if path.is_file())
    assert packed == {str(path.relative_to(tmp_path / "flat")) for path in files}


def test_importing_the_client_patches_nothing_in_aiokafka_and_loads_no_worker():
    program = """
import sys
from aiokafka.consumer import fetcher
before = dict(vars(fetcher)), dict(vars(fetcher.Fetcher))
import hippostream.client
print(before == (dict(vars(fetcher)), dict(vars(fetcher.Fetcher))), "faust" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"


def test_learn_prints_what_the_readme_shows():
    readme = (ROOT / "README.md").read_text()
    path, shown = re.search(r"(?s)hippostream learn (\S+).*?```text\n(.*?)```", readme).groups()
    command = [sys.executable, "-m", "hippostream", "learn", ROOT / path]
    assert subprocess.check_output(command, text=True, env=os.environ | {"COLUMNS": "100"}) == shown


def test_every_link_in_the_docs_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, (page, file, anchor)
