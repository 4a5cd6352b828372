"""The runtimes that turn texts into unit vectors, and the choice among them."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from hippostream.errors import HippostreamError
from hippostream.models.extra import has_extra, require_sentence_transformers
from hippostream.models.hub import LOADING, load_pretrained, model_file
from hippostream.settings import DEFAULT_EMBEDDER, STATIC_EMBEDDER, Settings

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

log = logging.getLogger(__name__)

_ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"  # the default embedder, converted
_ONNX_FILE = "onnx/model_quantized.onnx"
_LARGEST_WINDOW = 8192
_MOST_THREADS = 8
_TEXTS_OF_A_QUERY = 3  # the usual parts of a state, and fewer than a batch gives at a call
_GPU = Path("/dev/nvidiactl")


class Encoder(Protocol):
    window: int
    """In tokens."""
    threads: int
    """How many calls it is best given at once."""
    texts_a_call: int

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]: ...


class OnnxEncoder:
    """The default embedder in int8, without torch.

    Its rounding is scaled to the whole input, so in a batch a text's vector would depend on its
    neighbours, and a rebuilt memory would recall other steps. Each text therefore goes alone.

    Two cores give the same vector in two thirds of the time, for a tenth more CPU. So a query
    gets two, and the texts of a batch one each.
    """

    window = 256
    texts_a_call = 4

    def __init__(self, threads: int) -> None:
        from tokenizers import Tokenizer

        self.threads = threads
        self._tokenizer = Tokenizer.from_file(model_file(_ONNX_MODEL, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.window)
        self._session = _onnx_session(cores=1)
        self._query_session = _onnx_session(cores=2) if threads > 1 else self._session

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        session = self._query_session if len(texts) <= _TEXTS_OF_A_QUERY else self._session
        sums = np.stack([self._token_vectors(session, text).sum(axis=0) for text in texts])
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)

    def _token_vectors(self, session: "InferenceSession", text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return np.asarray(session.run(None, inputs)[0][0])


class SentenceTransformersEncoder:
    """Any model, on a GPU if there is one."""

    threads = 1  # torch has its own
    texts_a_call = 64

    def __init__(self, name: str, cores: int | None) -> None:
        require_sentence_transformers(name)
        with LOADING:
            import torch
            from sentence_transformers import SentenceTransformer

        if cores:
            torch.set_num_threads(cores)
        self._model = load_pretrained(SentenceTransformer, name, "HIPPOSTREAM_EMBEDDER")
        self.window = min(self._model.max_seq_length or _LARGEST_WINDOW, _LARGEST_WINDOW)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


def is_default(name: str) -> bool:
    return name in (DEFAULT_EMBEDDER, DEFAULT_EMBEDDER.rpartition("/")[2])


def open_encoder(name: str, settings: Settings) -> Encoder:
    if name == STATIC_EMBEDDER:
        return _static_encoder()
    uses_gpu = _GPU.exists() and has_extra()  # asking torch would take seconds, and 500 MB
    if is_default(name) and not uses_gpu and settings.embedder_runtime == "auto":
        try:
            return OnnxEncoder(settings.embedder_threads or min(_cores(), _MOST_THREADS))
        except HippostreamError as error:
            if not has_extra():
                raise
            log.warning("%s Trying sentence-transformers, which is slower.", error)
    return SentenceTransformersEncoder(name, settings.embedder_threads)


def _onnx_session(cores: int) -> "InferenceSession":
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model_file(_ONNX_MODEL, _ONNX_FILE), options, ["CPUExecutionProvider"]
    )


def _static_encoder() -> Encoder:
    """It is made from the default embedder's files, in about a second."""
    from tokenizers import Tokenizer

    from hippostream.models.static import StaticEncoder
    from hippostream.models.token_vectors import token_vectors

    tokenizer = Tokenizer.from_file(model_file(_ONNX_MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    return StaticEncoder(tokenizer, token_vectors(model_file(_ONNX_MODEL, _ONNX_FILE)))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
