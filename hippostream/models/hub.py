"""Loading a model by its Hugging Face name or from a folder."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from hippostream.errors import HippostreamError, one_line

T = TypeVar("T")

# transformers patches its own classes while it loads a model. Two loads at once leave the patches
# in place, and later models then get random weights with no error. Its lazy imports race as well.
LOADING = threading.RLock()


def load_pretrained(loader: Callable[..., T], name: str, setting: str) -> T:
    """Prefer the copy on disk, so that a worker starts while the hub is away."""
    try:
        with LOADING:
            from transformers.utils import logging

            logging.disable_progress_bar()
            with suppress(OSError, ValueError):
                return loader(name, local_files_only=True)
            return loader(name)
    except (OSError, ValueError) as error:
        raise _unavailable(name, setting, error) from error


def model_file(name: str, file: str) -> str:
    """The path of one of a model's files, which is downloaded unless it is on disk."""
    with LOADING:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        disable_progress_bars()
    with suppress(OSError):
        return hf_hub_download(name, file, local_files_only=True)
    try:
        return hf_hub_download(name, file)
    except Exception as error:  # the errors of its HTTP client share no base with its own
        raise _unavailable(name, "HIPPOSTREAM_EMBEDDER", error) from error


def _unavailable(name: str, setting: str, error: Exception) -> HippostreamError:
    return HippostreamError(
        f"Cannot load the model {name!r} ({one_line(error, 160)}). "
        f"Set {setting} to a model's name or folder, and check the network."
    )
