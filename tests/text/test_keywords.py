import pytest

from hippostream.text.keywords import codes_in, keywords_in
from hippostream.text.languages import ENGLISH_SAMPLE, SAMPLES, language_of


@pytest.mark.parametrize(
    "code",
    [
        "DOCK-70",
        "#W1234567",
        "QXZRTB",
        "0x8007F",
        "tide_table",
        "setup.cfg",
        "2024-05-20",
        "10.0.3.17",
        "report.PDF",
    ],
)
def test_a_code_is_a_keyword_of_any_text_that_holds_it(code):
    [key] = codes_in(code)
    assert key in keywords_in(f'{{"log": "in docs/{code}:\\n{code}."}}')


def test_ordinary_words_and_numbers_are_no_codes():
    assert (
        codes_in("A well-known 3rd place, e.g. 10km in the 1990s, for 20000 or 3.14159.") == set()
    )


@pytest.mark.parametrize("language", SAMPLES)
def test_a_language_is_told_from_a_sentence(language):
    assert language_of(SAMPLES[language]) == language


@pytest.mark.parametrize(
    "text",
    [ENGLISH_SAMPLE, "", "It was founded by 陆景棠 in 2004.", "Let α = 2β.", "del x, y; la = en"],
)
def test_a_few_foreign_letters_are_no_language(text):
    assert language_of(text) is None


def test_a_file_in_a_path_of_windows_is_found():
    assert codes_in("report.txt") <= keywords_in(r"C:\data\report.txt")
