import pytest

from hippostream.text.excerpts import first_words, last_words, thinned, without_markup


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She pays $5 (in cash), doesn't she?", "She pays $5 (in cash), doesn't she?"),
        ("So 3 * 4 = <<3*4=12>>12 are left.", "So 3 * 4 = 12 are left."),
        (r"\[\left(\frac{a}{2}\right)^2 \leq \boxed{9}\]", "( frac a 2 )^2 leq 9"),
        ("See [asy]\ndraw((0,0)--(1,1));\n[/asy] the line.", "See the line."),
        ("===== 2 failed ===== if x == 1 << 3", "2 failed if x == 1 << 3"),
        ("{ }", "{ }"),
    ],
)
def test_markup_goes_and_what_is_said_stays(text, expected):
    assert without_markup(text) == expected


def test_a_long_step_keeps_its_start_and_all_its_words():
    step = "So $x + 12 = 3y$, and so x = 3y - 12 by the Lemma."
    assert thinned(step, 100) == step
    assert thinned(step, 9) == "So $x + 12 = 3y$ and by the lemma"


def test_excerpts_are_words_without_numbers_signs_or_escapes():
    text = r'{"order_id": 4415, "note": "Leave it\nat the door", "Note": null}'
    assert first_words(text, 20) == "order id note leave it at the door null"
    assert first_words(text, 3) == "order id note"
    assert last_words(text, 3) == "door note null"


def test_excerpts_in_other_scripts_keep_their_marks_and_are_short():
    assert first_words("ऑर्डर 12 रद्द करें", 2) == "ऑर्डर रद्द"
    assert len(first_words("订单已取消" * 500, 4)) == len(last_words("订单已取消" * 500, 4)) == 40
