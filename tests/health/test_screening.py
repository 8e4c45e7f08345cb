import numpy as np
import pytest

from railwatch.processors.health.screening import without_unusual
from railwatch.schemas.stream import ReadingBatch


def fleet(shifts, rows=200):
    """Vehicles "0", "1"... whose oil is shifted by so much in the last tenth of their rows."""
    rng = np.random.default_rng(0)
    values = rng.normal(60, 2, (len(shifts), rows, 2)) + rng.normal(0, 1, (len(shifts), 1, 2))
    values[:, -rows // 10 :, 1] += np.array(shifts)[:, None]
    values[:, ::7] = np.nan
    vehicles = [str(number) for number in range(len(shifts)) for _ in range(rows)]
    order = np.arange(len(vehicles))
    return ReadingBatch(
        order, vehicles, [""] * len(order), order, ("air", "oil"), values.reshape(-1, 2)
    )


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        ([0] * 300, []),
        ([0, 30, 0], ["1"]),
        ([0] * 20 + [-30, 30], ["20", "21"]),
        ([0, 30], []),
        ([0, 0, 30, 30], []),
    ],
)
def test_only_a_minority_far_from_the_fleet_is_left_out(shifts, expected):
    batch = fleet(shifts)
    rest, unusual = without_unusual(batch)
    assert unusual == dict.fromkeys(expected, "oil")
    kept = ~np.isin(batch.vehicles, expected)
    assert rest.vehicles == np.array(batch.vehicles)[kept].tolist()
    np.testing.assert_array_equal(rest.values, batch.values[kept])
