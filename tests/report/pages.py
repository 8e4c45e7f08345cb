"""Reads a report back from the browser."""

import numpy as np

# Each name, and how it must show.
HARD_NAMES = {
    name: name
    for name in (
        'say "hi", it\'s',
        "back\\slash",
        "<script>alert(1)<\\script>",
        "<img src=x onerror=alert(1)>",
        "=1+1",
        "$x_1$ {{7*7}}",
        "[bold red]x[red] :smile:",
        "列车 七",
        "قطار\u200cها",
    )
} | {"\x1b[2Jwiped": "\\x1b[2Jwiped", "txt\u202egnp": "txt\\u202egnp"}


def overview(page):
    """Each row's name, priority, action with its reasons, and state."""
    rows = page.locator("#overview tbody tr").all()
    return [row.locator("th, td").all_text_contents()[:4] for row in rows]


def figure(scope, title):
    return scope.locator(f'figure:has(figcaption bdi:text-is("{title}"))')


def drawn(chart, style="line0"):
    """The values along a line, read off the screen against the chart's own vertical scale."""
    ticks, heights = chart.locator(".plot > svg").evaluate(
        """(svg, style) => {
            const line = svg.querySelector(`path.${style}`), length = line.getTotalLength();
            const top = svg.getBoundingClientRect().top, toScreen = line.getScreenCTM();
            return [
                [...svg.querySelectorAll("text.left")]
                    .map(t => [t.textContent, t.y.baseVal[0].value]),
                Array.from({length: 1001}, (_, n) =>
                    line.getPointAtLength(length * n / 1000).matrixTransform(toScreen).y - top),
            ];
        }""",
        style,
    )
    values = [float(text.split()[-1].replace(",", "")) for text, _ in ticks]
    return np.polyval(np.polyfit([y for _, y in ticks], values, 1), heights)
