"""Finds a plain calculation whose stated result is wrong. In doubt it finds nothing."""

import ast
import math
import operator
import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

_LONGEST_EXPRESSION = 120
_LONGEST_STEP = 4000
_MOST_BITS = 512
_MOST_DECIMALS = 6

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=[\d)])( ?)\*\*\1(?=[\d(])", "^"),
        (r"<<[^<>]*>>|\\left|\\right|\\?\$|[€£&]|\*\*(?!\s*\d+\s*=)|\\[,!;]", ""),
        (r"(?<=\d)(?:,|\{,\})(?=\d{3}(?!\d))", ""),
        (r"\\[\[\]()]|\\\\", " ; "),
        (r"\\times|\\cdot(?!s)|[×·]|(?<=[\d)] )x(?= [\d(])", "*"),
        (r"\\div|÷", "/"),
        (r"[−–]", "-"),
        (r"\\boxed\{([-\d.]+)\}", r"\1"),
        (r"\^\{(-?\d+)\}", r"^(\1)"),
        (r"\\[dt]?frac\{([-+*/^()\d. ]+)\}\{([-+*/^()\d. ]+)\}", r"((\1)/(\2))"),
    )
]
# Here an equals sign may mean something else, or be denied.
_NOT_PLAIN = re.compile(
    r"mod|≡|equiv|remainder|\bbase|binary|false|\bnot\b|n't|contradict|\\neq?\b|≠|impossible", re.I
)
_EQUALS = re.compile(r"(?<![<>!=])=(?![=>])")
_NUMERIC_RUN = re.compile(r"[-+*/^()\d. ]*")
_NUMBER = re.compile(r"-?\d+(?:\.(\d+))?")
_SAFE_BEFORE = re.compile(r"(?:^|[:;,\n]|[^\W\d]{2}|[.!?])\Z")
_DIGIT_AND_MARK = re.compile(r"\d[,:]")  # a decimal comma, a time or a ratio
_PART_OF_MORE = re.compile(
    r"(?:\\[a-zA-Z]+|\b(?:of|times|plus|minus|by|and|than|twice|sin|cos|tan|log|ln|sqrt))\Z", re.I
)
_SAFE_AFTER = re.compile(r"\Z|[;\n]|,(?!\d)| ?\\text| [^\W\d]{2}")
_SCALED_AFTER = re.compile(
    r"[^=;\n]*[-+*/=]| ?(?:\\text\{)? ?(?:thousand|[mb]illion|percent|cents)"
)
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


@dataclass(frozen=True)
class Slip:
    expression: str
    claimed: str
    value: Fraction

    @property
    def result(self) -> str:
        """Exact, unless it has more decimals than anybody would write."""
        leading_zeros = max(len(str(self.value.denominator)) - len(str(self.value.numerator)), 0)
        decimals = _MOST_DECIMALS + leading_zeros
        digits = str(round(abs(self.value) * 10**decimals)).zfill(decimals + 1)
        number = f"{digits[:-decimals]}.{digits[-decimals:]}".rstrip("0").rstrip(".")
        return f"-{number}" if self.value < 0 else number


def find_slip(step: str) -> Slip | None:
    if len(step) > _LONGEST_STEP or "```" in step or _NOT_PLAIN.search(step):
        return None
    for pattern, replacement in _REWRITES:
        step = pattern.sub(replacement, step)
    for left, right in pairwise(_EQUALS.split(step)):
        expression, claimed = _trailing_expression(left), _leading_number(right)
        value = evaluate(expression) if expression and claimed else None
        if value is not None and not _rounds_to(value, claimed, expression):
            return Slip(expression, claimed, value)
    return None


def evaluate(expression: str) -> Fraction | None:
    """The exact value of numbers and + - * / ^, or None. Nothing is executed, and cost is bound."""
    if len(expression) > _LONGEST_EXPRESSION or not _NUMERIC_RUN.fullmatch(expression):
        return None
    try:
        return _value(ast.parse(expression.strip().replace("^", "**"), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError):
        return None


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Fraction(str(number))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base, exponent = _value(left), _value(right)
            if exponent.denominator == 1 and _bits(base) * abs(exponent) <= _MOST_BITS:
                return base**exponent.numerator
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            value: Fraction = _OPERATORS[type(op)](_value(left), _value(right))
            if _bits(value) <= _MOST_BITS:
                return value
    raise ValueError("not plain arithmetic")


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _trailing_expression(text: str) -> str:
    """The calculation before an equals sign, if all of it is numbers."""
    run = _NUMERIC_RUN.match(text[::-1])
    assert run
    before, expression = text[: len(text) - run.end()], run[0][::-1]
    if ". " in expression:  # an earlier sentence, or a list's number
        before, expression = "", expression.rpartition(". ")[2]
    is_glued = before[-1:].isidentifier() and not expression.startswith(" ")
    expression = expression.strip()
    is_glued |= bool(_DIGIT_AND_MARK.search(before[-2:])) and run[0][-1:].isdigit()
    if is_glued or not _SAFE_BEFORE.search(before) or _PART_OF_MORE.search(before):
        return ""
    is_calculation = re.match(r"[\d(.].*[-+*/^]", expression) and "//" not in expression
    return expression if is_calculation else ""


def _leading_number(text: str) -> str:
    """The number after an equals sign, if it is the whole result."""
    text = text.lstrip()
    number = _NUMBER.match(text)
    if not number:
        return ""
    rest = text[number.end() :]
    ends_sentence = re.match(r"\.(?![\d.])|\s*(?:;|\Z)", rest)
    is_whole = ends_sentence or (_SAFE_AFTER.match(rest) and not _SCALED_AFTER.match(rest))
    return number[0] if is_whole and len(number[0]) <= _LONGEST_EXPRESSION else ""


def _rounds_to(value: Fraction, claimed: str, expression: str) -> bool:
    """A result may be rounded either way, and so may the decimals that went into it."""
    decimals = len(claimed.partition(".")[2])
    if abs(value - Fraction(claimed)) < Fraction(1, 10**decimals):
        return True
    has_rounded_input = re.search(r"\.\d\d", expression) is not None
    return has_rounded_input and math.isclose(value, Fraction(claimed), rel_tol=0.002)
