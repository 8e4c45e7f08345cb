from tests.chaos import Scale, compare

SHORT = Scale(
    reading_vehicles=12,
    reading_s=1500,
    inverters=6,
    waveform_s=200,
    faults=6,
    outage_s=5,
    pause_s=1,
)


def test_one_of_each_fault_loses_adds_and_changes_nothing(own_stack, tmp_path):
    assert compare(own_stack, tmp_path, SHORT, seed=1) == {"lost": 0, "extra": 0, "different": 0}
