"""The metrics and the span of one LLM call."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.trace import SpanKind, StatusCode

from hippostream.models.llm import Meter, PromptRefused
from hippostream.telemetry.metrics import LLM_SECONDS, LLM_TOKENS
from hippostream.telemetry.tracing import tracer


@contextmanager
def measured(model: str, meter: Meter) -> Iterator[None]:
    # It is never made the current span, which a generator would leave to its caller.
    span = tracer.start_span(f"chat {model}", kind=SpanKind.CLIENT)
    started, result = time.monotonic(), "ok"
    try:
        yield
    except Exception as error:
        result = "refused" if isinstance(error, PromptRefused) else "fault"
        span.set_status(StatusCode.ERROR, result)
        raise
    finally:
        LLM_SECONDS.labels(result).observe(time.monotonic() - started)
        LLM_TOKENS.labels("prompt").inc(max(meter.prompt_tokens, 0))
        LLM_TOKENS.labels("completion").inc(max(meter.completion_tokens, 0))
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": model,
                "gen_ai.usage.input_tokens": meter.prompt_tokens,
                "gen_ai.usage.output_tokens": meter.completion_tokens,
            }
        )
        span.end()
