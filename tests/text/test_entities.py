import unicodedata

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from hippostream.text.entities import EntityRole, entities_in, proper_words_in
from hippostream.text.words import key_of, located_words, spelling_in


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("It was written by J. R. Olm in winter.", "J. R. Olm"),
        ("They met at the Bank of Tarnwick's gate.", "Bank of Tarnwick"),
        ("She flew on Condor 11 twice.", "Condor 11"),
        ("Le livre est de Zoé D’Élancourt.", "zoé d'élancourt"),
        ("Книгу написал Фёдор Ольхин.", "Фёдор Ольхин"),
        ("Το έγραψε ο Νίκος Λάμπρου.", "ΝΊΚΟΣ ΛΆΜΠΡΟΥ"),
        ("It was founded by 陆景棠 in 2004.", "陆景棠"),
        ("Then Ann Olm and Bo Veld left.", "Bo Veld"),
    ],
)
def test_names_are_found_in_any_script(text, name):
    assert entities_in(text)[key_of(name)] <= EntityRole.NAME


@pytest.mark.parametrize(
    ("text", "name"),
    [("公司由陆景棠创立。", "陆景棠"), ("यह किताब मीरा शर्मा ने लिखी।", "मीरा शर्मा")],
)
def test_without_capitals_a_name_is_found_inside_its_sentence(text, name):
    assert key_of(name) in entities_in(text)


def test_accents_are_kept_and_their_encoding_is_not():
    assert key_of("Müller") != key_of("Muller")
    assert key_of(unicodedata.normalize("NFD", "MÜLLER")) == key_of("Müller") == "müller"


def test_a_passage_is_about_its_title_or_else_its_opening():
    text = "Ann Marie Olm (born 1950) is a painter. Bo Veld taught her."
    assert entities_in(text, "Olm (painter)")["olm"] == EntityRole.SUBJECT
    untitled = entities_in(text)
    assert [untitled[key] for key in ("ann marie olm", "ann olm", "bo veld", "painter")] == [
        EntityRole.SUBJECT,
        EntityRole.ALIAS,
        EntityRole.NAME,
        EntityRole.WORD,
    ]


def test_a_key_leads_back_to_its_spelling():
    assert spelling_in("Ask Käthe Größel's son.", key_of("KÄTHE GRÖSSEL")) == "Käthe Größel"
    assert spelling_in("Ask nobody.", "käthe") is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ask Ines in Oslo. Keep it until Friday, or May.", "ines oslo"),
        ("# Next Steps\r\n**Due Date:** Ask Bo\r\nBest Regards,\r\n", "bo"),
        ("| Due Date | Owner |\n|---|---|\n| Soon | Ines Varga |", "varga"),
        ("Das Büro leitet die Ingenieurin Ahlmann.", "ahlmann"),
        ("A" * 1500 + ".", ""),
    ],
    ids=["prose", "title case", "table", "german", "capitals"],
)
def test_a_capital_shows_a_name_only_where_nothing_else_explains_it(text, words):
    assert proper_words_in(text) == set(words.split())


@given(st.text("aAb ß's+-ﬁ\u0301漢\n", max_size=20), st.data())
def test_a_text_spells_each_stretch_of_its_own_words(text, data):
    assume(words := located_words(text))
    start = data.draw(st.integers(0, len(words) - 1))
    key = key_of(words[start : start + data.draw(st.integers(1, 3))])
    assert key_of(spelling_in(text, key)) == key
