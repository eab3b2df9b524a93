"""HTML pages that need no other file."""

from collections.abc import Iterable
from html import escape
from typing import Any

_STYLE = (
    "body{font:15px sans-serif;margin:2em;max-width:75em}table{border-collapse:collapse}img{max-width:100%}"
    "td,th{border-top:1px solid #ccc;padding:.3em .8em;text-align:left;vertical-align:top;overflow-wrap:anywhere}"
)


def page(title: str, body: Iterable[str], style: str = "") -> str:
    """The title is plain text, and the body is HTML."""
    title = escape(title)
    head = f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}{style}</style>'
    return "\n".join([head, f"<h1>{title}</h1>", *body, "</html>\n"])


def table(heads: list[str], rows: Iterable[list[Any]]) -> str:
    """Heads and cells are HTML."""
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>\n{body}</table>"
