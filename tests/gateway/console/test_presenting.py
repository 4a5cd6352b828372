"""What the gateway makes of stored text, before any browser sees it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream import Trajectory
from hippostream.actions.reading import read_run
from hippostream.errors import Refusal
from hippostream.gateway.presenting.conversation import conversation_of
from hippostream.gateway.presenting.formulas import with_formulas
from hippostream.gateway.presenting.markdown import rendered
from hippostream.gateway.presenting.pasted import run_in
from hippostream.memory.model.trajectory import StoredTrajectory
from tests.support.samples.agents import NO_TABLE, WRONG, about_to, repaired
from tests.support.samples.runs import acts, says

HARMLESS = set(
    "p ul ol li blockquote pre code em strong s hr span table thead tbody tr th td".split()
)


def elements(pieces):
    for piece in pieces:
        if not isinstance(piece, str):
            yield piece
            yield from elements(piece[2:])


def text_of(pieces):
    return "".join(piece if isinstance(piece, str) else text_of(piece[2:]) for piece in pieces)


def texts_in(tag, pieces):
    return [text_of([each]) for each in elements(pieces) if each[0] == tag]


def exchanges(messages):
    return conversation_of(StoredTrajectory.of(Trajectory(messages=messages)))


def test_markdown_is_rendered_around_math():
    pieces = rendered("**Both** cost $a*b$ or $c*d$:\n\n1. `x_1`\n2. y\n\n| a |\n|---|\n| b |")
    assert texts_in("strong", pieces) == ["Both"]
    assert texts_in("math", pieces) == ["a*b", "c*d"]
    assert texts_in("li", pieces) == ["x_1", "y"]
    assert texts_in("td", pieces) == ["b"]


@pytest.mark.parametrize(
    "text",
    [
        "It is $5, and then $7.",
        "The fee is $50, costs 5$",
        "From $5 to 7$.",
        "It is $9.50/month + 2$",
        "价格$50，运费5$",
        "It was 5$ and is 7$, or US$ 8 and US$ 9.",
        r"$\frac{$",
        r"$\def\a{\a\a}\a$",
        "cp $SRC/a $DST/b",
        "PATH=$HOME/bin:$PATH",
        "awk '{print $1,$2}'",
        "3*4*5 and x**2 + y**2",
        "COUNT(*) or COUNT(*) in logs/*/old/*/__init__.py",
        r"\\server\*.txt &amp; <b>bold</b> <!-- aside -->",
        "[1]: a citation",
        "def f(x):\n    return x",
        ">" * 50 + " deep",
        "*a " * 500 + "deep" + " a*" * 500,
    ],
    ids=lambda text: text[:30],
)
def test_what_only_looks_like_math_or_markdown_stays_as_written(text):
    assert text_of(rendered(text)) == text


@pytest.mark.parametrize("latex", ["5", "2 + ab", "2x, 3y", "abc = 1", r"5 \text{ and } 6"])
def test_a_formula_with_numbers_is_not_taken_for_prices(latex):
    assert len(texts_in("math", rendered(f"So ${latex}$ holds."))) == 1


def test_a_link_or_an_image_is_shown_with_its_address():
    shown = text_of(rendered("[the_form](/a_b) ![a cat](cat.png)"))
    assert shown == "the_form (/a_b) Image: a cat (cat.png)"


SIGNS = [*"*_`[]()<>!#|-~\n \\\ufffc1a", "```", "](x)", "<img src=x>", "\n|-|\n", "&#xfffc;"]


@given(st.lists(st.sampled_from(SIGNS), max_size=40).map("".join))
def test_no_text_becomes_an_element_that_runs_or_fetches(text):
    for tag, attributes, *_ in elements(p for p in rendered(text) if p[0] != "math"):
        assert tag in HARMLESS or tag.startswith("m")
        assert not attributes.keys() & {"href", "src", "style"}


def test_nothing_in_a_formula_becomes_markup():
    [_, formula, _] = with_formulas(r"So $\href{javascript:x}{\pi} \text{<b>}$.")
    assert "π" in str(formula)
    assert "javascript" not in str(formula)


@pytest.mark.parametrize(
    "latex",
    [
        r"$$\begin{array}{cc} a & b \\ 1 & 2 \end{array}$$If so",
        r"\[\renewcommand{\arraystretch}{2}\begin{array}{c|c} a & b \\[2pt] 1 & 2 \end{array}\]",
        r"$\begin{array}{c@{}c@{\;}} a & b \\ \cline{1-2} 1 & 2 \end{array}$",
        r"\begin{tabular}[t]{|*{2}{c|}} \hline a & $b$\\ \multicolumn{1}{r}{1} & 2\end{tabular}",
        r"$$\begin{aligned} a & b \\ 1 & 2 \end{aligned}$$",
        r"\begin{eqnarray*} a & b \\ 1 & 2 \end{eqnarray*}",
    ],
)
def test_an_array_is_typeset_as_a_table(latex):
    assert [cell.strip() for cell in texts_in("mtd", rendered(latex))] == ["a", "b", "1", "2"]


def test_a_call_is_taken_apart_and_leads_to_its_repair():
    pending = about_to("run_sql", query="SELECT 1")
    failed = exchanges([*repaired(), *pending])[0].call
    assert failed.arguments == [("query", WRONG)]
    assert failed.result == NO_TABLE
    assert failed.repair == 2


def test_a_thought_or_a_result_that_spells_a_step_is_not_taken_for_one():
    thought, result = "I plan:\nResult: none", 'Action: pay({"sum":9})\nFailed: no'
    [exchange] = exchanges([*says("user", "Look."), *acts("look", result, thought, at="it")])
    assert exchange.words == thought
    assert exchange.call.result == result


def test_the_sentences_of_a_reply_are_joined_again():
    reply = "Two ways.\n\n1. By post.\n2. By hand.\n\n| Way | Days |\n|---|---|\n| post | 3 |"
    chat = [*says("user", "How?"), *says("assistant", reply), *says("user", "Thanks.")]
    first, _ = exchanges([*chat, *says("assistant", "Gladly.")])
    assert texts_in("li", rendered(first.words)) == ["By post.", "By hand."]
    assert texts_in("td", rendered(first.words)) == ["post", "3"]


CHAT = [*says("user", "Hello."), *says("assistant", "Yes?")]
SHARE_GPT = [{"from": "human", "value": "Hello."}, {"from": "gpt", "value": "Yes?"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"messages": CHAT, "run_id": "real"}, indent=2),
        "\r\n".join(map(json.dumps, CHAT)),
        f"```json\n{json.dumps(CHAT, indent=2)}\n```",
        f"```{json.dumps(CHAT)}```",
        f"Here it is:\n~~~\n{json.dumps(CHAT)}\n~~~\nWhat now?",
        json.dumps({"id": 7, "conversations": SHARE_GPT}),
        json.dumps([{"conversations": SHARE_GPT}]),
        json.dumps(SHARE_GPT),
    ],
)
def test_a_pasted_run_is_read_however_it_is_wrapped(text):
    run = read_run(run_in(text)["messages"])
    assert (run.request, run.steps[0].words) == ("Hello.", ["Yes?"])


@pytest.mark.parametrize(
    "text",
    [
        "[URGENT] cancel my order",
        "[1] and [2] disagree",
        "{name} is not filled in",
        'Why is this refused?\n```json\n{"berth": 4}\n```',
        "```python\nprint(1)\n```",
    ],
)
def test_a_request_with_brackets_or_code_is_a_request(text):
    assert run_in(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('```json\n[{"role": \n```', "not valid JSON"),
        (str(CHAT), "not valid JSON"),
        ('{"berth": 4}', "has berth"),
        (json.dumps([{"messages": CHAT}] * 2), "of one run"),
        ("[]", "of one run"),
    ],
)
def test_json_that_is_not_one_run_is_refused(text, cause):
    with pytest.raises(Refusal, match=cause):
        run_in(text)
