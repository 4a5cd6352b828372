import pytest

ARTICLE = "<h1>Bees</h1><p>They <a href='/fly'>fly</a>\n  <b>far</b>."
ARTICLE += "<h2>Hives</h2><ul><li>Wax<li>Honey</ul>"
TEXT = "# Bees\n\nThey fly far.\n\n## Hives\n\n- Wax\n- Honey"
LINKS = "<a href=/>Home</a> <a href=/shop>Shop</a>"
PAGES = {
    "bare": ARTICLE,
    "scripts": f"<style>p{{}}</style><script>a='<p>'</script>{ARTICLE}"
    "<noscript>On!</noscript><!--x-->",
    "landmarks": f"<header>Site</header><nav>{LINKS}</nav>{ARTICLE}"
    "<aside>Ad</aside><footer>©</footer>",
    "main": f"<div>Welcome</div><main>{ARTICLE}</main><div>Bye</div>",
    "classes": f"<div id=top-menu>{LINKS}</div><div class=with-sidebar>{ARTICLE}</div>"
    "<div class=cookie-banner>We use them.</div>",
    "hidden": f"<p hidden>a</p><p style='display: none'>b</p>"
    f"<form>{ARTICLE}<button>Go</button></form>",
    "layout table": f"<table><tr><td class=nav>{LINKS}<td>{ARTICLE}<tr><td><td></table>",
    "ended early": f"<html><body></body></html>{ARTICLE}",
    "never closed": "<font>" * 400 + ARTICLE,
}


@pytest.mark.parametrize("page", PAGES)
def test_only_a_pages_own_content_is_kept(read, page):
    document = read(PAGES[page], "page.html").document
    assert (document.title, document.text) == ("Bees", TEXT)


def test_a_page_is_known_by_its_content_but_markdown_may_show_html(read):
    page = "<!-- saved -->\n<!DOCTYPE html><title>On bees</title><p>They fly."
    result = read(page)
    assert (result.container, result.document.title, result.pages) == (
        "HTML",
        "On bees",
        ["They fly."],
    )
    assert read(page, "notes.md").document.text == page


@pytest.mark.parametrize(
    ("text", "declared", "encoding"),
    [
        ("Café – 2 €", "", "utf-8"),
        ("The café’s tea – 2 €", "", "cp1252"),
        ("Książka kosztuje 25 zł", "", "cp1250"),
        ("Café – 2 €", "iso-8859-1", "cp1252"),
        ("Café – 2 €", "windows-1252", "utf-8"),
        ("Café – 2 €", "utf-8", "utf-16"),
        ("日本の蜂", "shift_jis", "shift_jis"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_was_saved_in(read, text, declared, encoding):
    meta = f"<meta charset={declared}>" if declared else ""
    assert read(f"<html>{meta}<p>{text}".encode(encoding)).pages == [text]


def test_each_row_of_a_table_can_be_read_alone(read):
    page = """<table><caption>Fees</caption>
        <tr><th rowspan=2>Port<th colspan=2>Fee<tr><th>Day<th>Night
        <tr><td rowspan=2>Oslo<td>1<br>or 2<td>3<tr><td><p>4</p><td>5</table>"""
    assert read(page, "a.htm").document.text.split("\n") == [
        "Fees",
        "",
        "| Port | Fee Day | Fee Night |",
        "| --- | --- | --- |",
        "| Oslo | 1 or 2 | 3 |",
        "| Oslo | 4 | 5 |",
    ]


def test_code_questions_that_unfold_and_a_restaurants_menu_are_content(read):
    page = """<pre># a comment\n  x_1 * 2</pre><div class=menu>Soup</div>
        <button aria-expanded=false>Why?</button><div role=region hidden>Because.</div>"""
    text = "```\n# a comment\n  x_1 * 2\n```\n\nSoup\n\nWhy?\n\nBecause."
    assert read(page, "a.html").document.text == text


def test_a_page_that_only_scripts_would_fill_is_refused(read):
    assert "no text" in read("<html><div id=app></div><script>go()</script>").cause
