"""Rewrites LaTeX's many tables as the `array` and `align*` that latex2mathml can read."""

import re

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_SPACING = re.compile(
    rf"\\renewcommand\{{\\arraystretch\}}{_GROUP}|\\(?:noalign|vspace){_GROUP}"
    r"|(?<=\\\\)\[-?[\d.]+ ?[a-z]{2}\]"
)
_EQUATIONS = re.compile(r"(\\begin|\\end)\{(?:aligned|eqnarray\*?)\}")
_TABULAR = re.compile(rf"\\begin\{{tabular\}}(?:\[\w\])?({_GROUP})(.*?)\\end\{{tabular\}}", re.S)
_COLUMNS = re.compile(rf"\\begin\{{array\}}(?:\[\w\])?({_GROUP})")
_FEW = r"([12]?\d)"  # so that a short formula cannot grow into a huge one
_REPEATED_COLUMNS = re.compile(rf"\*\{{?{_FEW}\}}?\{{([lcr|]{{1,3}})\}}")
_PARTIAL_RULE = re.compile(r"(?:\\cline\{[\d -]+\}\s*|\\hline\s*)+")
_MULTICOLUMN = re.compile(rf"\\multicolumn\{{{_FEW}\}}{_GROUP}({_GROUP})")
_CARRY = re.compile(rf"\\cancelto({_GROUP})({_GROUP})")
_BARE_START = re.compile(r"(&|\\begin\{align\*\})(?=\s*[_^\[])")
_MATH_OR_WORDS = re.compile(
    rf"\$(?P<math>(?:\\.|[^$\\])*)\$|\\(?:[A-Za-z]+(?:{_GROUP})*|.)"
    rf"|(?P<words> ?[^\s$&\\{{}}][^$&\\{{}}]*)",
    re.S,
)


def as_plain_arrays(latex: str) -> str:
    latex = _EQUATIONS.sub(r"\1{align*}", _SPACING.sub("", latex))
    latex = _MULTICOLUMN.sub(lambda cell: f" {cell[2][1:-1]} {'&' * (int(cell[1]) - 1)}", latex)
    latex = _TABULAR.sub(_as_array, _PARTIAL_RULE.sub(r"\\hline ", latex))
    latex = _BARE_START.sub(r"\1{}", _CARRY.sub(r"\\overset\1{\\cancel\2}", latex))
    return _COLUMNS.sub(_with_plain_columns, latex)


def _as_array(tabular: re.Match[str]) -> str:
    """Its cells hold text with math in it, where those of an array hold math."""

    def as_math(found: re.Match[str]) -> str:
        if found["words"]:
            return rf"\text{{{found['words']}}}"
        return found[0] if found["math"] is None else f"{{{found['math']}}}"

    return rf"\begin{{array}}{tabular[1]}{_MATH_OR_WORDS.sub(as_math, tabular[2])}\end{{array}}"


def _with_plain_columns(opening: re.Match[str]) -> str:
    columns = _REPEATED_COLUMNS.sub(lambda found: found[2] * int(found[1]), opening[1][1:-1])
    columns = re.sub(_GROUP, "", columns).replace("p", "l").replace("||", "|")
    return rf"\begin{{array}}{{{re.sub('[^lcr|]', '', columns).strip('|')}}}"
