import pytest

from railwatch.connectors.profiles import load_assessors, load_profile, save_profile
from railwatch.schemas.errors import RailwatchError
from railwatch.schemas.health_settings import HealthSettings
from tests.health.support import RUNNING, assess, built_in, stretch

PUMP = """format = 1
name = "compressor"
[[components]]
name = "pump"
judgments = [[1, 3, 5], ["1/3", 1, 3], ["1/5", "1/3", 1]]
indexes = [
    { code = "oil", ideal_high = 70, fail_high = 90 },
    { code = "bar", fail_low = 6, ideal_low = 8, when = { reading = "amps", at_least = 2 } },
    { code = "leak", ideal_high = 1, fail_high = 3 },
]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "", "start with `format = 1`$"),
        ("format = 1", "format = 2", "`format = 1`, not 2"),
        ('name = "pump"', "name = pump", "not valid TOML: .*line 4"),
        ("fail_high = 90", "fail_high = 60", "oil: need fail_low < ideal_low"),
        ("fail_high = 90", "fail_high = inf", "pump.oil.fail_high: .*finite"),
        ("fail_high = 90", "fail_hgih = 90", "pump.oil.fail_hgih: unknown key"),
        (", fail_high = 90", "", "oil: a side needs both"),
        (", ideal_high = 70, fail_high = 90", "", "oil: give limits on at least one side"),
        ('code = "leak", ', "", "pump.3.code: Field required"),
        ('"leak"', '"oil"', "index code oil appears 2 times"),
        ('"amps"', '"bar"', "bar: a condition must be on another reading"),
        (", at_least = 2", "", "pump.bar.when: .*give at_least, at_most or both"),
        ("fail_high = 3", "fail_high = 3, weight = 2", "pump: give judgments or weights, not both"),
        ("fail_high = 3", "fail_high = 3, grey_weight = 1", "for every index or for none"),
        ("[1, 3, 5], ", "", "pump: judgments must have 3 rows of 3"),
        ('"1/5"', '"a fifth"', 'a fraction such as "1/3"'),
        ('"1/5"', "5", "oil over leak is 5, so the reverse must be 0.2, not 5"),
        ('5], ["1/3", 1, 3], ["1/5"', '"1/3"], ["1/3", 1, 3], [3', r"inconsistent \(ratio 1.15"),
    ],
)
def test_a_faulty_profile_is_refused_in_one_line(save, old, new, message):
    with pytest.raises(RailwatchError, match=f"pump.toml: .*{message}") as error:
        load_profile(save(PUMP.replace(old, new), "pump.toml"))
    assert "\n" not in str(error.value)


def test_the_judgment_most_at_odds_is_named(tmp_path):
    profile = load_profile()
    inverter = profile.components[1]
    matrix = [list(row) for row in inverter.judgments]
    matrix[0][3], matrix[3][0] = 5, 1 / 5
    parts = (inverter.model_copy(update={"judgments": tuple(map(tuple, matrix))}),)
    path = tmp_path / "odd.toml"
    save_profile(profile.model_copy(update={"components": parts, "judgments": None}), path)
    with pytest.raises(RailwatchError, match=r"C21 over C24: 5, where the others imply 0\.25"):
        load_profile(path)


def test_a_saved_profile_reads_back(tmp_path):
    save_profile(load_profile(), tmp_path / "copy.toml")
    assert load_profile(tmp_path / "copy.toml") == load_profile()


def test_each_vehicle_type_has_its_own_profile(save):
    rules = [{"vehicles": ["M*"], "profile": save(PUMP, "pump.toml")}]
    mixed = load_assessors(HealthSettings(rules=rules))
    values = RUNNING | {"oil": 95, "bar": 9, "leak": 0}
    metro, tram = assess(stretch([0], values, "M1") + stretch([0], values, "T1"), mixed)
    assert (metro.level, metro.contributors) == ("worse", ("oil",))
    assert [tram] == assess(stretch([0], values, "T1"), built_in())
    assert metro.model_id != tram.model_id
