"""What peers.py runs. Models are loaded, and have run once, before any clock starts."""

import hashlib
import json
import sys
import time
import uuid
from typing import Any

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
USER = {"user_id": "default"}


def mem0_add(url: str, solutions: list[list[str]]) -> float:
    memory = _mem0(url)
    started = time.perf_counter()
    for steps in solutions:
        messages = [{"role": "assistant", "content": step} for step in steps]
        assert len(memory.add(messages, infer=False, **USER)["results"]) == len(steps)
    return time.perf_counter() - started


def mem0_search(
    url: str, steps: list[str], vectors: list[list[float]], queries: list[str]
) -> list[float]:
    """The steps go straight into its store, with the fields that `add` would give them."""
    memory, then = _mem0(url), "2026-01-01T00:00:00+00:00"
    payloads = [
        {"data": step, "text_lemmatized": step, "hash": hashlib.md5(step.encode()).hexdigest()}
        | {"role": "assistant", "created_at": then, "updated_at": then, **USER}
        for step in steps
    ]
    memory.vector_store.insert(vectors, payloads, [str(uuid.uuid4()) for _ in steps])
    with memory.vector_store._get_cursor(commit=True) as cursor:
        cursor.execute("ANALYZE")  # or the planner may not take the index
    times = []
    for query in (*queries[-10:], *queries):
        started = time.perf_counter()
        assert memory.search(query, top_k=5, filters=USER)["results"]
        times.append(1000 * (time.perf_counter() - started))
    return times[10:]


def _mem0(url: str) -> Any:
    from mem0 import Memory

    store = {"connection_string": url, "embedding_model_dims": 384, "hnsw": True}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": store},
            "embedder": {"provider": "huggingface", "config": {"model": MODEL}},
            "llm": {"provider": "openai", "config": {"api_key": "never used"}},
        }
    )
    memory.add("A first step.", infer=False, user_id="another")
    return memory


if __name__ == "__main__":
    task, mem0_folder = sys.argv[1:]
    sys.path.append(mem0_folder)
    print(json.dumps(globals()[task](**json.load(sys.stdin))))
