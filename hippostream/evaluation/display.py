"""A report as a table and as a plot."""

from collections.abc import Sequence
from pathlib import Path

from hippostream.evaluation.report import Report
from hippostream.intervals import Estimate

_RETRIEVAL_HEADINGS = ("Retrieval", "Recall@2", "Recall@5", "All found@5")
_HEADINGS = (
    "Arm",
    "Right, %",
    "Exact match",
    "F1",
    "Over off",
    "Over random",
    "Prompt tokens",
    "Completion tokens",
    "Calls",
    "Recalled, %",
    "Median s",
)


def tables(report: Report) -> str:
    retrieval = [
        (name, *map(_share, (each.recall_at_2, each.recall_at_5, each.all_found_at_5)))
        for name, each in report.retrieval.items()
    ]
    arms = [
        (
            name,
            _percent(arm.accuracy),
            _share(arm.exact_match),
            _share(arm.f1),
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
    both = (_RETRIEVAL_HEADINGS, retrieval), (_HEADINGS, arms)
    return "\n\n".join(markdown_table(headings, rows) for headings, rows in both if rows)


def markdown_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown reads well in a terminal and can be pasted elsewhere."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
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


def _share(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def _percent(estimate: Estimate | None, sign: str = "") -> str:
    if not estimate:
        return ""
    value, low, high = (100 * x for x in (estimate.value, estimate.low, estimate.high))
    return f"{value:{sign}.1f} ({low:{sign}.0f} to {high:{sign}.0f})"
