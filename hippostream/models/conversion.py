"""Prepares a Hugging Face model for CTranslate2, once, in the user's cache."""

import logging
import shutil
import statistics
from pathlib import Path

import ctranslate2
import orjson
from filelock import FileLock
from pydantic import BaseModel

from hippostream.errors import HippostreamError, one_line
from hippostream.models.chat_format import ChatFormat
from hippostream.models.hub import LOADING, load_pretrained
from hippostream.schemas.fields import digest
from hippostream.settings import cache_folder

log = logging.getLogger(__name__)

_PROBE = "A shelf holds 12 books and 5 are taken. Explain how many books remain."
_PROBE_TOKENS = 24
_MOST_LOG_PROBABILITY_LOST = 0.5  # per token


class Converted(BaseModel):
    folder: Path
    compute_type: str
    window: int

    def generator(self) -> ctranslate2.Generator:
        return ctranslate2.Generator(str(self.folder), compute_type=self.compute_type)


def convert(name: str, chat: ChatFormat) -> Converted:
    folder = cache_folder() / "models" / f"{Path(name).name}-{digest(_identity(name))[:8]}"
    manifest = folder / "hippostream.json"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not manifest.exists():
            log.info("Downloading and converting %s. This happens once.", name)
            shutil.rmtree(folder, ignore_errors=True)
            window = _write_weights(name, folder)
            compute_type = "int8" if _survives_int8(folder, chat) else "float32"
            partial = manifest.with_suffix(".partial")
            partial.write_bytes(orjson.dumps({"compute_type": compute_type, "window": window}))
            partial.replace(manifest)
    return Converted(folder=folder, **orjson.loads(manifest.read_bytes()))


def _identity(name: str) -> object:
    """A folder whose weights are replaced is another model."""
    if not Path(name).is_dir():
        return name
    return [(str(file), file.stat().st_mtime_ns) for file in sorted(Path(name).resolve().iterdir())]


def _write_weights(name: str, folder: Path) -> int:
    with LOADING:
        from transformers import AutoConfig

    config = load_pretrained(AutoConfig.from_pretrained, name, "HIPPOSTREAM_LLM_MODEL")
    try:
        with LOADING:
            ctranslate2.converters.TransformersConverter(name).convert(
                str(folder), quantization="float16"
            )
    except (OSError, ValueError) as error:
        raise HippostreamError(
            f"Cannot run {name!r} inside the worker ({one_line(error, 160)}). "
            "Serve it, and set HIPPOSTREAM_LLM_URL."
        ) from error
    return int(config.max_position_embeddings)


def _survives_int8(folder: Path, chat: ChatFormat) -> bool:
    """Some models, SmolLM2-1.7B for one, write nonsense in int8 arithmetic and raise no error."""
    prompt = chat.tokens([{"role": "user", "content": _PROBE}])
    exact = ctranslate2.Generator(str(folder), compute_type="float32")
    [reply] = exact.generate_batch(
        [prompt], max_length=_PROBE_TOKENS, include_prompt_in_result=False
    )

    def likelihood(generator: ctranslate2.Generator) -> float:
        [scored] = generator.score_batch([prompt + reply.sequences[0]])
        return statistics.fmean(scored.log_probs[len(prompt) - 1 :])

    expected = likelihood(exact)
    exact.unload_model()
    rounded = ctranslate2.Generator(str(folder), compute_type="int8")
    return expected - likelihood(rounded) < _MOST_LOG_PROBABILITY_LOST
