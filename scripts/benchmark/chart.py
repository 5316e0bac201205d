"""The results as an SVG bar chart: a panel for each case, with a bar for each reader's time."""

from html import escape

from .model import GOPFS, Result

COLUMNS, PANEL, LABEL, BAR, LINE, MARGIN = 2, 480, 170, 180, 18, 16
OURS, THEIRS = "#0969da", "#afb8c1"


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(content)}</text>'


def panel(result: Result, x: int, y: int) -> list[str]:
    shapes = [text(x, y, result.title, ' font-weight="bold"')]
    longest = max(result.ratios.values())
    for name, ratio in result.ratios.items():
        y += LINE
        width, colour = max(BAR * ratio / longest, 1), OURS if name.startswith(GOPFS) else THEIRS
        label = f"{result.medians[name]['seconds'] * 1e3:,.0f} ms ({ratio:.2f}&#215;)"
        shapes += [
            text(x + LABEL - 6, y, name, ' text-anchor="end"'),
            f'<rect x="{x + LABEL}" y="{y - 11}" width="{width:.1f}" height="13" fill="{colour}"/>',
            f'<text x="{x + LABEL + width + 6:.0f}" y="{y}">{label}</text>',
        ]
    return shapes


def draw(results: list[Result]) -> str:
    shapes = [text(MARGIN, MARGIN + 8, "Time for the same work: shorter is better")]
    bottoms = [MARGIN + 2 * LINE] * max(min(COLUMNS, len(results)), 1)
    for result in results:
        column = bottoms.index(min(bottoms))
        shapes += panel(result, MARGIN + column * PANEL, bottoms[column])
        bottoms[column] += LINE * (len(result.trials) + 2)
    width, height = 2 * MARGIN + len(bottoms) * PANEL, max(bottoms)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
