"""The report as one HTML page that needs no network and runs no script."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape

from .document import Block, Code, Document, Facts, Heading, Items, Paragraph, Table

_STYLE = """
:root { color-scheme: light; }
body { margin: 0; background: #fff; color: #1c2430; font: 16px/1.55 system-ui, Helvetica, Arial, sans-serif; }
main { max-width: 58rem; margin: 0 auto; padding: 2.5rem 1.25rem 4rem; }
h1 { margin: 0; font-size: 1.35rem; }
details { border-top: 1px solid #d9dee5; }
details[open] { padding-bottom: 1.2rem; }
summary { padding: .7rem 0; cursor: pointer; }
summary h2 { display: inline; margin: 0; font-size: 1.15rem; }
.first { margin-bottom: 2rem; }
.divider { margin: 2rem 0 .6rem; color: #55606e; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .45rem 1.2rem; margin: 1rem 0; }
dt { font-weight: 600; }
dd { margin: 0; overflow-wrap: anywhere; }
h3 { margin: 1.6rem 0 .4rem; font-size: 1.05rem; }
p, li, h1, h2 { overflow-wrap: anywhere; }
p { margin: .6rem 0; }
li { margin: .35rem 0; }
ul, ol { margin: .5rem 0; padding-left: 1.4rem; }
.note, figcaption { color: #55606e; font-size: .88rem; }
.lead { font-size: 1.12rem; }
.verdict { margin: 1.4rem 0 1rem; padding: 1.1rem 1.4rem; border-left: 5px solid #0b5cad; background: #eef4fb; }
.verdict h2 { margin: 0 0 .6rem; padding: 0; border: 0; font-size: 1.55rem; line-height: 1.25; }
.verdict .note { margin: 0; letter-spacing: .06em; text-transform: uppercase; }
.label { display: inline-block; margin: .15rem .4rem .15rem 0; padding: .1rem .65rem; border: 1px solid #9db8d6;
  border-radius: 1rem; background: #fff; font-size: .86rem; }
.warnings { padding: .5rem 1rem .5rem 2.2rem; border-left: 5px solid #c77700; background: #fff7e8; }
.table { margin: 1rem 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .38rem .6rem; border-bottom: 1px solid #e4e8ee; text-align: left; vertical-align: top; }
th { border-bottom: 2px solid #b9c2cd; color: #39434f; vertical-align: bottom; }
td:last-child { overflow-wrap: anywhere; min-width: 6rem; }
tr.chosen { background: #eef4fb; font-weight: 600; }
pre { padding: .8rem 1rem; background: #f3f5f8; font-size: .86rem; white-space: pre-wrap; overflow-wrap: anywhere; }
figure { margin: 1.2rem 0; }
figure div { overflow-x: auto; }
img { display: block; width: 100%; min-width: 34rem; }
.narrow img { min-width: 0; max-width: 38rem; }
@media (max-width: 36rem) {
  main { padding: 1.2rem .9rem; } .verdict { padding: .8rem .9rem; } .verdict h2 { font-size: 1.25rem; }
  dl { display: block; } dd { margin-bottom: .6rem; }
}
@media print {
  body { font-size: 10pt; line-height: 1.4; } main { max-width: none; padding: 0; }
  .verdict { margin: .7rem 0; padding: .6rem 1rem; } .verdict h2 { font-size: 1.25rem; }
  .first { break-after: page; } .narrow img { max-width: 27rem; } figure { margin: .6rem 0; }
  details::details-content { content-visibility: visible; } summary { list-style: none; break-after: avoid; }
  .table, figure div { overflow: visible; } table { font-size: 8pt; } th, td { padding: .25rem .3rem; }
  img, td:last-child { min-width: 0; }
  figure, tr, .verdict { break-inside: avoid; } h3 { break-after: avoid; }
}
"""


def _classed(tag: str, style: str, content: str) -> str:
    return f'<{tag} class="{style}">{content}</{tag}>' if style else f"<{tag}>{content}</{tag}>"


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in table.header)
    rows = "\n".join(
        _classed("tr", "chosen" * (index in table.highlighted), "".join(f"<td>{escape(cell)}</td>" for cell in row))
        for index, row in enumerate(table.rows)
    )
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>\n{rows}\n</tbody></table></div>'


def _block(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h{block.level}>{escape(block.text)}</h{block.level}>"
    if isinstance(block, Paragraph):
        return _classed("p", block.style, escape(block.text))
    if isinstance(block, Items):
        items = "\n".join(f"<li>{escape(item)}</li>" for item in block.items)
        return _classed("ol" if block.style == "steps" else "ul", block.style, items)
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Facts):
        answers = (f"<dt>{escape(name)}</dt><dd>{escape(answer)}</dd>" for name, answer in block.answers.items())
        return f"<dl>{''.join(answers)}</dl>"
    if isinstance(block, Code):
        return f"<pre>{escape(block.text)}</pre>"
    source, caption = b64encode(block.svg.encode()).decode(), escape(block.caption)
    image = f'<img alt="{caption.split(". ")[0]}" src="data:image/svg+xml;base64,{source}">'
    return _classed("figure", "narrow" * block.is_narrow, f"<div>{image}</div><figcaption>{caption}</figcaption>")


def _folded(blocks: Sequence[Block]) -> Iterator[str]:
    is_inside = False
    for block in blocks:
        heading = block if isinstance(block, Heading) and block.level == 2 else None
        if heading or (isinstance(block, Paragraph) and block.style == "divider"):
            yield "</details>" * is_inside
            is_inside = bool(heading)
        yield f"<details{' open' * heading.is_open}><summary>{_block(block)}</summary>" if heading else _block(block)
    yield "</details>" * is_inside


def render(document: Document) -> str:
    labels = "".join(_classed("span", "label", escape(label)) for label in document.labels)
    first, body = "\n".join(map(_block, document.first_page)), "\n".join(filter(None, _folded(document.blocks)))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(document.title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<main>
<div class="first">
<h1>{escape(document.title)}</h1>
<p class="note">{escape(document.subtitle)}</p>
<section class="verdict"><p class="note">Recommendation</p><h2>{escape(document.headline)}</h2>{labels}</section>
{first}
</div>
{body}
</main>
</body>
</html>
"""
