"""This module reads the manual's pages: their code blocks, links and headings."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from local.settings import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
REPORTS = [page for page in PAGES if page.parent.name == "reports"]
WRITTEN = [page for page in PAGES if page not in REPORTS]


@dataclass
class Block:
    """A block is a piece of fenced code. `file` is the name under which the reader is told to save it."""

    language: str
    file: str | None
    text: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def blocks_of(page):
    fences = (token for token in tokens_of(page) if token.type == "fence")
    labelled = ((*fence.info.partition(" file=")[::2], fence.content) for fence in fences)
    return [Block(language, file or None, text) for language, file, text in labelled]


def inline_of(page):
    return [child for token in tokens_of(page) for child in token.children or []]


def links_of(page):
    return [link for child in inline_of(page) if (link := child.attrs.get("href") or child.attrs.get("src"))]


def anchors_of(page):
    """The anchors that GitHub gives a page's headings."""
    tokens = tokens_of(page)
    titles = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
