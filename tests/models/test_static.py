"""The static embedder."""

import numpy as np
import pytest

from hippostream import HippostreamError, Problem
from hippostream.memory.model.generation import Generation, probe_of
from hippostream.models.embedder import Embedder
from hippostream.models.token_vectors import token_vectors
from hippostream.reasoning.solver import Solver
from hippostream.settings import DEFAULT_EMBEDDER, STATIC_EMBEDDER
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES, arrival
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"embedder": STATIC_EMBEDDER})


@pytest.fixture
async def static(settings):
    return await Embedder.load(STATIC_EMBEDDER, settings)


async def test_the_thresholds_hold_for_it(memory, writer, model, settings):
    await writer.apply([arrival(each) for each in (APPLES, CIRCLE, FILM, DIRECTOR)])
    assert (await memory.ensure_generations()).live.embedder == STATIC_EMBEDDER

    async def shown(text):
        solved = await Solver(memory, model, settings).solve(Problem(problem=text), "p")
        return {item.source_id for item in solved.answer.recalled}

    assert await shown(LIKE_APPLES) == {"apples"}
    assert await shown(QUESTION) == {"film", "director"}
    assert await shown("Why do leaves turn brown in autumn?") == set()


async def test_its_vectors_are_those_that_memories_were_made_with(static, settings):
    generation = await Generation.new(static, 1)
    begins = [0.00571, -0.00632, 0.05641, -0.04787, -0.06634, 0.06804]
    assert generation.probe[: len(begins)] == pytest.approx(begins, abs=2e-4)
    assert not generation.has_probe(await probe_of(await Embedder.load(DEFAULT_EMBEDDER, settings)))
    assert "German" in generation.unread


async def test_any_text_gets_a_unit_vector_which_is_the_same_in_any_company(static):
    texts = ["", " \n", "\0", "😀", "?", "7", "東京", "x" * 10_000, "word " * 10_000, LIKE_APPLES]
    together = await static.embed(texts)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-4)
    for text, vector in zip(texts, together, strict=True):
        assert np.array_equal(await static.embed([text]), [vector])


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_damaged_model_file_is_named(tmp_path, content):
    (file := tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(HippostreamError, match=r"model\.onnx holds no table of tokens"):
        token_vectors(str(file))
