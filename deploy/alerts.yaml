# Prometheus rules. With several hippostream namespaces, add the label that tells them apart.
groups:
  - name: hippostream
    rules:
      - alert: HippostreamNotReady
        expr: max by (role) (hippostream_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is ready. Its /readyz says why, as does `hippostream doctor`.

      - alert: HippostreamWorkersAbsent
        expr: absent(hippostream_ready{role="stream-worker"}) or absent(hippostream_ready{role="query-worker"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} is running.

      - alert: HippostreamLagGrows
        expr: max by (topic) (hippostream_lag) > 1000 and max by (topic) (delta(hippostream_lag[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The workers fall behind on {{ $labels.topic }}. Add some.

      - alert: HippostreamDeadLetters
        expr: |
          sum by (code) (increase(hippostream_dead_letters_total[15m])) > 0
          or sum by (code) (hippostream_dead_letters_total unless hippostream_dead_letters_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: Events are refused. See `hippostream dead-letters --code {{ $labels.code }}`.

      - alert: HippostreamLlmFaults
        expr: sum(rate(hippostream_llm_seconds_count{result="fault"}[10m])) > 0.2 * sum(rate(hippostream_llm_seconds_count[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the LLM's calls fail, and are made again.

      - alert: HippostreamSlowRecall
        expr: histogram_quantile(0.95, sum by (le) (rate(hippostream_recall_seconds_bucket[10m]))) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A recall's p95 is over 200 ms. Look at the CPU of Redis and of the workers.
