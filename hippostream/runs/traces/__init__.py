"""OpenTelemetry traces, read as the messages of a run."""
