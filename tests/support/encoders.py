"""The real embedder, loaded once in a process and not once in every worker of every test."""

from functools import cache, lru_cache

from hippostream import Settings
from hippostream.models.encoders import OnnxEncoder, is_default, open_encoder
from hippostream.settings import STATIC_EMBEDDER


def open_shared_encoder(name, settings):
    if is_default(name) or name == STATIC_EMBEDDER:
        return _opened(name, settings.embedder_runtime, settings.embedder_threads)
    return open_encoder(name, settings)


@cache
def _opened(name, runtime, threads):
    encoder = open_encoder(name, Settings(embedder_runtime=runtime, embedder_threads=threads))
    if isinstance(encoder, OnnxEncoder):  # every new memory embeds the same samples of languages
        encoder._token_vectors = lru_cache(1000)(encoder._token_vectors)
    return encoder
