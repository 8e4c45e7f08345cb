import numpy as np
import pytest

from tests.health.support import DAY, assess, stretch
from tests.health.wear import simulate


def last_trends(values):
    """After one reading of C13 a day."""
    readings = [r for day, x in enumerate(values) for r in stretch([day * DAY], C13=x)]
    return assess(readings)[-1].trends


def test_a_straight_decline_gives_its_slope_and_days_left():
    [trend] = last_trends(99 - 0.25 * np.arange(21))
    assert trend.code == "C13"
    assert (trend.slope_per_day, trend.days_to_limit) == pytest.approx((-0.25, 56), rel=1e-3)
    assert trend.days_low <= trend.days_to_limit <= trend.days_high


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(99 - 0.25 * np.arange(7), id="too few days"),
        pytest.param(85 + 0.25 * np.arange(21), id="recovering"),
        pytest.param(99 - 0.001 * np.arange(21), id="too far ahead"),
        pytest.param([99] * 10 + [90] * 10, id="one step"),
        pytest.param([*(99 - 0.5 * np.arange(20)), 100, 100], id="replaced"),
        pytest.param(85 - 0.5 * np.arange(21), id="already failed"),
    ],
)
def test_no_forecast_without_a_clear_decline_ahead(values):
    assert last_trends(values) == ()


@pytest.mark.parametrize("persistence", [0.0, 0.6])
@pytest.mark.parametrize("wear", ["linear", "onset"])
def test_the_interval_covers_the_true_crossing(wear, persistence):
    outcome = simulate(200, wear, persistence)
    assert outcome.forecast >= 0.85 and outcome.last_width < 1  # or covering would be easy
    assert min(outcome.first_covers, outcome.last_covers) >= 0.9


@pytest.mark.parametrize("persistence", [0.0, 0.6])
def test_steady_vehicles_get_almost_no_forecast(persistence):
    assert simulate(300, "none", persistence).forecast <= 0.01
