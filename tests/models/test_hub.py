import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hippostream import HippostreamError, Settings
from hippostream.models import encoders
from hippostream.models.embedder import Embedder
from hippostream.models.hub import load_pretrained
from hippostream.settings import DEFAULT_EMBEDDER


def test_two_models_are_never_loaded_at_once():
    events = []

    def loader(name, **_):
        events.append("begin")
        time.sleep(0.05)
        events.append("end")

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda name: load_pretrained(loader, name, "SETTING"), "abc"))
    assert events == ["begin", "end"] * 3


@pytest.mark.slow
async def test_a_folder_that_holds_no_model_is_named(tmp_path):
    with pytest.raises(HippostreamError, match="HIPPOSTREAM_EMBEDDER"):
        await Embedder.load(str(tmp_path), Settings())


def test_without_torch_the_default_embedder_runs_even_where_there_is_a_gpu(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(encoders, "_GPU", tmp_path)
    encoder = encoders.open_encoder(DEFAULT_EMBEDDER, Settings())
    assert encoder(["A farmer has 53 eggs."]).shape == (1, 384)
