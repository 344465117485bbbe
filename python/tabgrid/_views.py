"""Datasets and values as text and as HTML. Whatever comes from a file is escaped on its way."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabgrid._dataset import Dataset

LISTED = 100
LONGEST = 200


def printable(value: Any) -> str:
    """With control characters spelled out, so that a file cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def brief(value: Any) -> str:
    text = str(value)
    return printable(text if len(text) <= LONGEST else text[:LONGEST] + "…")


def listed(items: Mapping[str, Any]) -> tuple[list[tuple[str, Any]], list[str]]:
    """The first items, and a line about the others."""
    return list(items.items())[:LISTED], [f"and {len(items) - LISTED} more"] * (len(items) > LISTED)


def title(dataset: "Dataset") -> str:
    return f"{dataset.name}{f' ({dataset.format})' if dataset.format else ''} {dataset.path}".strip()


def tree_text(dataset: "Dataset") -> str:
    lines = [f"<tabgrid.Dataset {title(dataset)}>"]
    variables, more = listed(dataset.variables)
    lines += [f"  {name}: {variable._outline()}" for name, variable in variables] + [f"  {line}" for line in more]
    groups, more = listed(dataset.groups)
    lines += [f"  {name}/" for name, _ in groups] + [f"  {line}" for line in more]
    return "\n".join(map(printable, lines))


def html_row(cells: Iterable[Any], tag: str = "td") -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(brief(cell))}</{tag}>' for cell in cells) + "</tr>"


def folded(summary: str, content: str, is_open: bool = False) -> str:
    head = f"<details{' open' * is_open}><summary>{escape(brief(summary))}</summary>"
    return f'{head}<div style="margin-left:1.5em">{content}</div></details>'


def attributes_html(attrs: Mapping[str, Any]) -> str:
    shown, more = listed(attrs)
    return f"<table>{''.join(map(html_row, [*shown, more]))}</table>" if attrs else ""


def group_html(dataset: "Dataset", depth: int) -> str:
    (variables, more_variables), (groups, more_groups) = listed(dataset.variables), listed(dataset.groups)
    parts = [folded(f"{name}: {it._outline()}", attributes_html(it.attrs)) for name, it in variables] + more_variables
    parts += [folded(f"{name}/", group_html(it, depth - 1) if depth else "…") for name, it in groups] + more_groups
    return "".join(parts + [folded("attributes", attributes_html(dataset.attrs))] * bool(dataset.attrs))


def tree_html(dataset: "Dataset") -> str:
    return folded(title(dataset), group_html(dataset, depth=3), is_open=True)


@dataclass
class Preview:
    """Some rows of one table, or of one variable."""

    title: str | None
    headings: list[list[str]]
    """Each column's name, and its type and units."""
    columns: list[list[Any]]
    rows: int | None
    """How many there are in all, where that is known without reading them."""

    def _lines(self) -> list[tuple[str, ...]]:
        def cell(value: Any) -> str:
            return brief(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

        columns = [map(cell, heading + column) for heading, column in zip(self.headings, self.columns, strict=True)]
        return list(zip(*columns, strict=True))

    def __repr__(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([printable(self.title)] * bool(self.title) + body)

    def _repr_html_(self) -> str:
        rows = [html_row(line, "th" if number < 2 else "td") for number, line in enumerate(self._lines())]
        return f"<table><caption>{escape(brief(self.title or ''))}</caption>{''.join(rows)}</table>"


class Previews(list[Preview]):
    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "".join(preview._repr_html_() for preview in self)


@dataclass
class Chart:
    kind: str
    text: str
    svg: str

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.svg
