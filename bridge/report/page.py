"""Build one self-contained HTML page. Every piece of text is escaped on its way in."""

import base64
import io
from collections.abc import Callable, Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bridge.display import Display, table_html
from bridge.files import PathLike, write_text


class Page:
    def __init__(self, title: str) -> None:
        self._title = title
        self._parts: list[str] = []

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(f"<h{level}>{escape(text)}</h{level}>")

    def text(self, text: str, tone: str = "") -> None:
        """A paragraph; the tones "good", "bad" and "caution" set it apart."""
        self._parts.append(f'<p class="{escape(tone)}">{escape(text)}</p>')

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def table(self, table: pd.DataFrame, tones: Mapping[str, str] | None = None) -> None:
        """A table; `tones` maps the whole text of a cell to its tone."""
        markup = table_html(table)
        for text, tone in (tones or {}).items():
            markup = markup.replace(f"<td>{escape(text)}</td>", f'<td class="{tone}">{escape(text)}</td>')
        self._parts.append(f'<div class="scroll">{markup}</div>')

    def facts(self, facts: Mapping[str, object]) -> None:
        rows = "".join(f"<dt>{escape(key)}</dt><dd>{escape(str(value))}</dd>" for key, value in facts.items())
        self._parts.append(f"<dl>{rows}</dl>")

    def display(self, display: Display) -> None:
        for block in display.blocks:
            self.text(block) if isinstance(block, str) else self.table(block)

    def figure(self, figure: Figure, caption: str) -> None:
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        self._parts.append(
            f'<figure><img src="{source}" alt="{escape(caption)}" width="{figure.get_figwidth() * 90:.0f}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def plot(self, draw: Callable[[Any], object], caption: str, size: tuple[float, float] = (7, 4.4)) -> None:
        """Call `draw` with fresh axes that pyplot does not know of, and add the picture."""
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.add_subplot())
        self.figure(figure, caption)

    def html(self) -> str:
        style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
        body = "\n".join(self._parts)
        return (
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{escape(self._title)}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
            f"<h1>{escape(self._title)}</h1>\n{body}\n"
            f"<footer>Written by hta-bridge {version('hta-bridge')}</footer>\n</body>\n</html>\n"
        )

    def save(self, path: PathLike) -> None:
        write_text(path, self.html())
