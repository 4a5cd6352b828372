"""Every Prometheus metric. None has a tenant as a label, since any string is a tenant."""

from prometheus_client import Counter, Gauge, Histogram

READY = Gauge("hippostream_ready", "1 while the process is ready", ["role"])
LAG = Gauge("hippostream_lag", "Events that no worker has acknowledged yet", ["topic"])
EVENTS = Counter("hippostream_events", "Events whose result is published", ["kind", "status"])
DEAD_LETTERS = Counter("hippostream_dead_letters", "Events that were refused", ["kind", "code"])
RECALL_SECONDS = Histogram(
    "hippostream_recall_seconds",
    "A recall, embedding included",
    buckets=(0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5),
)
LLM_SECONDS = Histogram(
    "hippostream_llm_seconds",
    "One call of the LLM",
    ["result"],
    buckets=(0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500),
)
LLM_TOKENS = Counter("hippostream_llm_tokens", "Tokens of the LLM", ["kind"])
ADVICE = Counter("hippostream_advice", "Moments for advice", ["trigger", "result"])
DISTILLED = Counter("hippostream_distilled", "Runs that the distiller has read", ["result"])
PROXY_RUNS = Counter("hippostream_proxy_runs", "Pieces of runs that the proxy made", ["result"])
PROXY_SKIPPED = Counter(
    "hippostream_proxy_skipped", "What the proxy did without, to go on", ["part", "cause"]
)
SPANS = Counter("hippostream_spans", "Spans that were sent to the gateway", ["result"])
