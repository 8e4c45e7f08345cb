import re
import warnings

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from railwatch.report.charts import SIZE, Axis, Chart, linear_axis, time_axis
from railwatch.schemas.plain_text import plain
from railwatch.schemas.times import EARLIEST_NS

NUMBERS = st.floats(-1e30, 1e30)


def chart():
    return Chart("", Axis("", 0, 100_000), Axis("", 0, 1))


@given(NUMBERS, NUMBERS)
def test_any_range_of_values_gets_a_scale(one, other):
    low, high = sorted([one, other])
    axis = linear_axis("", low, high, margin=0.1)
    assert 0 < axis.place(low) <= axis.place(high) < 1
    assert len({text for _, text in axis.ticks}) == len(axis.ticks) >= 2


def test_any_span_of_time_gets_a_few_ticks():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        for span_ns in [0, *np.geomspace(1e9, 3e18, 300)]:
            first_ns = EARLIEST_NS + int(rng.integers(10**17))
            assert 1 <= len(time_axis(first_ns, first_ns + int(span_ns)).ticks) <= 7


def test_spaces_and_joiners_of_other_scripts_are_no_controls():
    assert plain("列车\u3000七\u00a0ر\u200cه\n\ud800") == "列车\u3000七\u00a0ر\u200cه\\n\\ud800"


def test_silence_breaks_a_line_and_a_lone_point_shows():
    drawn = chart()
    drawn.history([0, 100, 200, 300, 50_000, 90_000, 90_100], [0.5] * 7)
    lines, dots = drawn.shapes
    assert (lines.path.count("M"), dots.path) == (2, "M500 500h0")


def test_thinning_keeps_a_spike():
    drawn, values = chart(), np.zeros(100_000)
    values[54_321] = 1
    drawn.history(np.arange(100_000), values)
    points = np.array(re.findall(r"-?\d+", drawn.shapes[0].path), int).reshape(-1, 2).cumsum(axis=0)
    assert len(points) < 2 * SIZE
    assert points[points[:, 1] == 0].tolist() == [[542, 0]]
