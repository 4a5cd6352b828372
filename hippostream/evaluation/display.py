"""A report as a table and as a plot."""

from pathlib import Path

from hippostream.evaluation.intervals import Estimate
from hippostream.evaluation.report import Report

_HEADINGS = (
    "Arm",
    "Right, %",
    "Over off",
    "Over random",
    "Prompt tokens",
    "Completion tokens",
    "Calls",
    "Recalled, %",
    "Median s",
)


def table(report: Report) -> str:
    """In Markdown, which reads well in a terminal and can be pasted elsewhere."""
    rows = [
        (
            name,
            _percent(arm.accuracy),
            _percent(arm.gain_over.get("off"), sign="+"),
            _percent(arm.gain_over.get("random"), sign="+"),
            f"{arm.prompt_tokens:.0f}",
            f"{arm.completion_tokens:.0f}",
            f"{arm.llm_calls:.2f}",
            f"{100 * arm.recalled:.0f}",
            f"{arm.median_seconds:.1f}",
        )
        for name, arm in report.arms.items()
    ]
    columns = [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    heading, *body = zip(*columns, strict=True)
    lines = (heading, ["-" * width for width in widths], *body)
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def plot(report: Report, path: Path) -> None:
    from matplotlib.figure import Figure

    names, arms = list(report.arms), list(report.arms.values())
    figure = Figure(figsize=(8, 1.3 + 0.35 * len(arms)), layout="constrained")
    accuracy, tokens = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    accuracy.barh(names, [100 * arm.accuracy.value for arm in arms], color="#5b8db8")
    lows, highs = ([100 * getattr(a.accuracy, end) for a in arms] for end in ("low", "high"))
    accuracy.hlines(range(len(arms)), lows, highs, color="black")
    accuracy.set(xlim=(0, 100), xlabel="Right, %, with its 95% interval")
    accuracy.invert_yaxis()
    tokens.barh(names, [arm.completion_tokens for arm in arms], color="#b0b0b0")
    tokens.set(xlabel="Completion tokens a problem")
    figure.suptitle(f"{report.problems} problems, {', '.join(report.models)}", parse_math=False)
    figure.savefig(path, dpi=120)


def _percent(estimate: Estimate | None, sign: str = "") -> str:
    if not estimate:
        return ""
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:{sign}.1f} ({low:{sign}.0f} to {high:{sign}.0f})"
