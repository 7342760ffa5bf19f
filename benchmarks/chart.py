"""A bar chart of opgraft's speed over the fastest peer's, on a logarithmic axis, as SVG."""

import math

WIDTH, ROW = 720, 22
LEFT, RIGHT, TOP = 150, 560, 56  # Of the axes.
AHEAD, BEHIND, INK, FAINT = "#2a78b5", "#d1752b", "#222222", "#767676"


def _text(x, y, words, anchor="start", colour=INK, weight="normal"):
    style = f'text-anchor="{anchor}" fill="{colour}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y}" {style}>{words}</text>'


def _rectangle(x, y, width, height, colour):
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(groups):
    """`groups` maps a heading to its cases, and each case to its fastest peer and its speedup."""
    powers = [math.log2(speedup) for cases in groups.values() for _, speedup in cases.values()]
    low, high = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))
    bottom = TOP + ROW * (len(groups) + len(powers))

    def place(power):
        return LEFT + (RIGHT - LEFT) * (power - low) / (high - low)

    shapes = [
        _rectangle(0, 0, WIDTH, bottom + 12, "white"),
        _text(12, 22, "opgraft's speed relative to the fastest peer", weight="bold"),
    ]
    for power in range(low, high + 1):
        shapes.append(_rectangle(place(power), TOP, 1, bottom - TOP, "#dddddd" if power else INK))
        shapes.append(_text(place(power), TOP - 6, f"{2.0**power:g}x", "middle", FAINT))
    y = TOP
    for heading, cases in groups.items():
        shapes.append(_text(12, y + 16, heading.capitalize(), weight="bold"))
        y += ROW
        for name, (peer, speedup) in cases.items():
            start, end = sorted([place(0), place(math.log2(speedup))])
            shapes += [
                _text(LEFT - 10, y + 15, name, "end"),
                _rectangle(start, y + 4, end - start, ROW - 8, AHEAD if speedup >= 1 else BEHIND),
                _text(RIGHT + 56, y + 15, f"{speedup:.2f}x", "end"),
                _text(RIGHT + 64, y + 15, peer, colour=FAINT),
            ]
            y += ROW
    size = f'viewBox="0 0 {WIDTH} {bottom + 12}" width="{WIDTH}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])
