"""Frames a second as bars, in SVG."""

from __future__ import annotations

from collections.abc import Mapping
from xml.sax.saxutils import escape

LABELS, BARS, ROW = 170, 480, 20


def draw(speeds: Mapping[str, Mapping[str, float]]) -> str:
    """Each job has a scale of its own. The limit is a line."""
    shapes, y = [], 8
    for job, bars in speeds.items():
        scale, top = BARS / max(bars.values()), y + ROW + 4
        shapes.append(f'<text x="8" y="{y + 16}" font-weight="bold">{escape(job)}</text>')
        y = top
        for name, fps in (pair for pair in bars.items() if pair[0] != "The limit"):
            fill, ink = ("#1a73e8", "white") if "vxpipe" in name else ("#b0b5bb", "black")
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y}" width="{fps * scale:.0f}" height="16" fill="{fill}"/>',
                f'<text x="{LABELS + 6}" y="{y + 13}" fill="{ink}">{fps:.0f} fps</text>',
            ]
            y += ROW
        if limit := bars.get("The limit"):
            x = f"{LABELS + limit * scale:.0f}"
            shapes += [
                f'<path d="M{x} {top - 4}V{y}" stroke="#c5221f" stroke-dasharray="4 3"/>',
                f'<text x="{x}" y="{top - 8}" text-anchor="middle" fill="#c5221f">'
                f"untrimmed limit, {limit:.0f}</text>",
            ]
        y += 12
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + BARS + 70}" height="{y}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *shapes, "</svg>\n"])
