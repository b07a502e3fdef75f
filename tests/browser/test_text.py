"""`escape_markdown` against Streamlit's real Markdown."""

from playwright.sync_api import expect

from tests.browser.driver import serve_app

TEXTS = [
    "![x](http://a.invalid/x.png) [y](z) www.a.invalid a@b.invalid",
    "**bold** _it_ ~~no~~ `code` $x^2$ <b>b</b> &amp; \\n",
    "# a -> b -- c >= d :tada: :red[x] :material/home: 10:30:15",
    "1. `http://a`` “www.b.invalid” (->) x:y :smile",
]


def test_text_is_shown_letter_for_letter(browser, tmp_path):
    script = tmp_path / "texts.py"
    script.write_text(
        "import streamlit as st\nfrom em.ui.text import escape_markdown\n"
        f"for text in {TEXTS!r}:\n    st.markdown(escape_markdown(text))\n",
        "utf-8",
    )
    with serve_app(script=script) as url, browser.new_page() as page:
        page.goto(url)
        shown = page.get_by_test_id("stMarkdownContainer")
        expect(shown).to_have_text(TEXTS)
        assert shown.locator("a, img, strong, em, h1, li").count() == 0
