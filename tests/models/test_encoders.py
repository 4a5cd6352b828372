import numpy as np
import pytest

from hippostream.models.encoders import OnnxEncoder


@pytest.mark.slow
def test_a_text_has_the_same_vector_as_a_query_and_in_a_batch():
    texts = [" ".join(f"Berth {n} is taken." for n in range(length)) for length in (1, 3, 12, 80)]
    encode = OnnxEncoder(threads=2)
    assert np.array_equal(encode(texts), [encode([text])[0] for text in texts])
