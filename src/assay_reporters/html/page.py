"""The frame of the page: its head, the verdict, the filter, and the policy that keeps it offline."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from importlib.resources import files

from assay_core.api import __version__
from assay_reporters.escaping import clip
from assay_reporters.html.markup import Content, Html, join, prose, tag
from assay_reporters.steps import HEADLINES

_TONES = {0: "good", 1: "bad"}


def page(name: str, exit_code: int, summary: Content, sections: Content, *, problems_only: bool = False) -> str:
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    headline = HEADLINES[exit_code]
    header = tag(
        f"header.{_TONES.get(exit_code, 'unknown')}",
        tag("p.brand", "Assay", tag("span", name)),
        tag("h1", headline, " ", tag("small", f"exit {exit_code}")),
        summary,
    )
    body = [header, _toolbar(problems_only), tag("main", sections), tag("footer", f"Assay {__version__}")]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', f'{headline}: {name}')}\n<style>{style}</style></head>\n"
        f"<body>{join(body)}\n<script>{script}</script></body></html>\n"
    )


def figures(counts: Iterable[tuple[int, str, str]], episodes: int, calls: int) -> Html:
    """The large numbers under the verdict. Each count comes with its label and its tone."""
    read = [(n, noun if n == 1 else noun + "s", "plain") for n, noun in ((episodes, "episode"), (calls, "call"))]
    items = (tag(f"li.{tone}", tag("b", f"{n:,}"), " ", label) for n, label, tone in (*counts, *read))
    return tag("ul.figures", items)


def section(title: str, total: int, *content: Content) -> Html:
    heading = tag("h2", title, " ", tag("small", tag("span.left"), f"{total:,}"))
    return tag("section", heading, content, id=title.lower().replace(" ", "-"))


def remarks(*texts: str | None) -> Html:
    return join(tag("p.remark", prose(clip(text, 2000))) for text in texts if text)


def _toolbar(problems_only: bool) -> Html:
    # The script shows it and fills its lists: without one, none of these would work.
    lists = "".join(
        f'<select name="{facet}" aria-label="{facet.title()}"><option value="">Any {facet}</option></select>'
        for facet in ("rule", "tool", "episode", "status")
    )
    return Html(
        '<form id="toolbar" role="search" autocomplete="off" hidden>'
        '<input id="filter" name="text" type="search" aria-label="Filter" placeholder="Name or text (press /)">'
        f'<label><input id="problems" type="checkbox"{" checked" * problems_only}> Problems only</label>'
        f'{lists}<button id="theme" type="button">Light / dark</button>'
        '<p id="narrowed"><span id="matches" role="status"></span> <a id="clear" href="#toolbar">Show all</a></p>'
        "</form>"
    )


def _asset(name: str) -> str:
    return files("assay_reporters.html").joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
