"""Whether an answer is the expected one."""

import logging
import math
import re
import unicodedata

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>(?<![\w)])-)?[$€£]?(?P<value>{_DIGITS})"
    rf"(?:[eE](?P<exponent>[-+]?\d{{1,2}})\b)?(?:/(?P<divisor>0*[1-9]\d*))?%?"
)
_EXPECTED_CHOICE = re.compile(r"\(?([A-J])\)?")
_CHOICE = re.compile(r"\(([A-J])\)|^\W*([A-J])(?:[.):]|\W*$)|\b(?:[Oo]ption|[Cc]hoice) ([A-J])\b")
_LOOKS_LIKE_MATH = re.compile(r"[\\^_={]|\d ?[-+*/,] ?[\w(]|\b[a-z] ?[-+*/] ?\w\b|\d[a-z]\b")
_ARTICLES = {"a", "an", "the"}
_LONGEST_FORMULA = 2000


def is_correct(answer: str, expected: str) -> bool:
    """`expected` decides how: as a choice's letter, a number, a formula or a short text.

    Call it on the main thread: math-verify bounds its work with an alarm signal.
    """
    answer, expected = (text.strip().replace("−", "-") for text in (answer, expected))
    if choice := _EXPECTED_CHOICE.fullmatch(expected):
        chosen = _CHOICE.findall(answer)
        return bool(chosen) and choice[1] in chosen[-1]
    if number := _NUMBER.fullmatch(expected):
        if re.search(r"\\[a-z]*(?:frac|sqrt|pi)|\^\{?-?\d", _last_line(answer)):
            return _same_formula(answer, expected)
        given = list(_NUMBER.finditer(answer))
        return bool(given) and math.isclose(_value(given[-1]), _value(number), rel_tol=1e-9)
    if _LOOKS_LIKE_MATH.search(expected):
        return answer == expected or _same_formula(answer, expected)
    return _words(answer) == _words(expected)


def _value(number: re.Match[str]) -> float:
    value = float(f"{number['sign'] or ''}{number['value'].replace(',', '')}")
    return value * 10.0 ** int(number["exponent"] or 0) / float(number["divisor"] or 1)


def _same_formula(answer: str, expected: str) -> bool:
    from math_verify import parse, verify

    logging.getLogger("math_verify").setLevel(logging.CRITICAL)
    formulas = (text[-_LONGEST_FORMULA:] for text in (expected, answer))
    return bool(verify(*(parse(text if _has_math(text) else f"${text}$") for text in formulas)))


def _has_math(text: str) -> bool:
    return re.search(r"(?<!\\)\$|\\[\[(]|\\boxed", text) is not None


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]


def _words(text: str) -> list[str]:
    words = re.findall(r"\w+[+#]*", unicodedata.normalize("NFKC", text).casefold())
    return [word for word in words if word not in _ARTICLES] or words or [text]
