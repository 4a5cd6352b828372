"""Installs programs from conda-forge into the user's cache. No conda is needed."""

import asyncio
import logging
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock

from hippostream.errors import HippostreamError, one_line
from hippostream.settings import cache_folder

log = logging.getLogger(__name__)


@asynccontextmanager
async def installing(folder: Path) -> AsyncIterator[bool]:
    """Yields whether the folder has yet to be filled. A half-filled one is emptied first."""
    done = folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(f"{folder}.lock"):
        if done.exists():
            yield False
            return
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        await asyncio.to_thread(folder.mkdir)
        yield True
        done.touch()


async def install(name: str, *specs: str, into: Path | None = None) -> Path:
    """Returns the folder that holds the packages."""
    prefix = (into or cache_folder() / "programs") / name
    async with installing(prefix) as needed:
        if needed:
            import rattler

            log.info("Installing %s into %s. This happens once.", " and ".join(specs), prefix)
            packages = cache_folder() / "conda"
            try:
                records = await rattler.solve(
                    ["conda-forge"],
                    specs,
                    gateway=rattler.Gateway(cache_dir=packages / "repodata"),
                    virtual_packages=rattler.VirtualPackage.detect(),
                )
                await rattler.install(
                    records, prefix, cache_dir=packages, show_progress=sys.stderr.isatty()
                )
            except Exception as error:  # rattler's errors share no base class
                raise HippostreamError(
                    f"Cannot install {' and '.join(specs)} from conda-forge ({one_line(error)}). "
                    "Check the network, or put the program on PATH."
                ) from error
    return prefix
