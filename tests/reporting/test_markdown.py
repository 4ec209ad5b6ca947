import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from motordiag.reporting.markdown import escape_markdown, format_table

MARKUP_TEXTS = [
    "a|b",
    "*x* _y_ `z`",
    "<img src=x>",
    "[a](b)",
    "A&amp;B",
    "~~x~~",
    "a\\|b",
    "- x",
    "1. x",
]


def render_cells(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} <= {"text"}
    return ["".join(child.content for child in children) for children in inline]


@pytest.mark.parametrize("text", [*MARKUP_TEXTS, "# x", "> x", "---", "정상"])
def test_escaped_text_renders_literally(text):
    assert render_cells(format_table(["h", "k"], [[escape_markdown(text), 1]])) == [
        "h",
        "k",
        text,
        "1",
    ]
    assert render_cells(escape_markdown(text)) == [text]


@given(st.text("a_*\\|`<>[]()!&;~:.-+=", min_size=1))
def test_escaped_punctuation_renders_literally(text):
    assert render_cells(format_table(["h"], [[escape_markdown(text)]])) == ["h", text]


def test_escape_keeps_plain_names_and_joins_lines():
    assert escape_markdown("macro_f1 Mal0.8\n-0.5") == "macro_f1 Mal0.8 -0.5"


def test_escape_prevents_github_references():
    assert escape_markdown("@bob #1 https://x") == r"@&#8288;bob \#&#8288;1 https\://x"
