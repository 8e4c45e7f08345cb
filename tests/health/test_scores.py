import numpy as np
import pytest
from pytest import approx

from railwatch.processors.health import svm
from railwatch.schemas.health import LEVELS
from tests.health.support import RUNNING, assess, assessors_for, built_in, index, stretch

CODES = list(RUNNING)
NAMES = (*LEVELS, "unknown")
SUPERCAPACITOR, INVERTER, BREAKER, MOTOR = CODES[:4], CODES[4:10], CODES[10:13], CODES[13:]


@pytest.fixture(scope="module")
def scorer():
    return built_in().members[0].scorer


def row(r):
    return np.array([[r.get(code, 1.0) for code in CODES]])


@pytest.mark.parametrize(
    ("code", "reading", "r"),
    [
        *(("C11", x, r) for x, r in ((525, 0.5), (750, 1), (950, 0.5), (1100, 0))),
        *(("C13", 89, 0.6), ("C23", 8, 0.7), ("C43", 182, 0.4), ("C41", 5.3, 0.5)),
        *(("C21", -1e300, 1), ("C21", 1e300, 0), ("C13", 1e300, 1)),
    ],
)
def test_normalisation(code, reading, r):
    assert index(assess(stretch([0], **{code: reading}))[0], code).r == r


def test_one_ideal_value():
    limits = {"fail_low": 500, "ideal_low": 750, "ideal_high": 750, "fail_high": 900}
    assessors = assessors_for([{"code": "x", **limits}])
    results = [assess(stretch([0], {"x": x}), assessors)[0] for x in (600, 825)]
    assert [index(result, "x").r for result in results] == [0.4, 0.5]


@pytest.mark.parametrize(
    ("codes", "r", "score", "level", "published"),
    [
        (CODES, 1, 100, "better", "better"),
        (CODES, 0.95, 95, "better", "better"),
        (CODES, 0.85, 85.83, "good", "better"),
        (CODES, 0.75, (75, 78), "good", "good"),
        (CODES, 0.5, (50, 51), "ordinary", "ordinary"),
        (CODES, 0.25, 25, "bad", "bad"),
        (CODES, 0.05, 5, "worse", "worse"),
        (CODES, 0, 0, "worse", "worse"),
        (["C43"], 0.9, 90, "better", "better"),
        (["C43"], 0.875, 87.5, "better", "better"),
        (["C43"], 0.8, 82.5, "good", "better"),
        (["C43"], 0.55, 65.83, "good", "better"),
        (["C43"], 0.5, 62.5, "good", "better"),
        (["C43"], 0.4, 52.5, "ordinary", "better"),
        (["C43"], 0.2, 27.5, "bad", "better"),
        (["C43"], 0.125, 12.5, "bad", "better"),
        *(([code], 0, 0, "worse", "better good") for code in CODES),
        (MOTOR, 0.55, (55, 58), "ordinary", "better"),
        (INVERTER, 0, 0, "worse", "better"),
        (MOTOR, 0, 0, "worse", "better"),
        (SUPERCAPACITOR, 0, 0, "worse", "ordinary"),
        (BREAKER, 0, 0, "worse", "ordinary"),
    ],
)
def test_reference_scores(scorer, codes, r, score, level, published):
    result = scorer.score(row(dict.fromkeys(codes, r)))
    low, high = score if isinstance(score, tuple) else (score, score)
    assert low - 0.01 <= result.scores[0, 0] <= high + 0.01
    assert NAMES[result.levels[0, 0]] == level
    assert NAMES[result.published_levels[0]] in published.split()


def test_a_missing_index():
    [gap] = assess(stretch([0], C43=np.nan))
    assert (gap.score, gap.level, gap.incomplete, gap.missing) == (87.4, "good", True, ("C43",))
    assert [part.score for part in gap.components] == [100, 100, 100, 87.4]
    [failed] = assess(stretch([0], C43=np.inf, C11=0))
    assert (failed.score, failed.level, failed.incomplete) == (0, "worse", True)


def test_a_component_without_readings_is_unknown_but_hides_nothing():
    no_motor = dict.fromkeys(MOTOR, np.nan)
    [blind] = assess(stretch([0], **no_motor))
    assert (blind.level, blind.score, blind.components[3].level) == ("unknown", None, "unknown")
    assert assess(stretch([0], C13=89, **no_motor))[0].level == "unknown"
    assert assess(stretch([0], C13=86, **no_motor))[0].level == "ordinary"
    [nothing] = assess(stretch([0], {"other": 1}))
    assert (nothing.level, nothing.published_level, nothing.indexes) == ("unknown", "unknown", ())


def test_contributors_go_by_band_then_weighted_shortfall():
    [result] = assess(stretch([0], C43=191, C13=89, C14=53, C26=71))
    assert result.contributors == ("C43", "C13", "C14")
    assert result.action == "Maintain at the earliest opportunity"
    assert assess(stretch([0]))[0].contributors == ()


def test_published_experiment(scorer):
    trials = svm.published_experiment(scorer.weights, range(40))
    assert min(trial.weighted for trial in trials) >= 0.99
    assert np.mean([trial.weighted for trial in trials]) == approx(0.9996, abs=5e-4)
    assert {trial.unweighted for trial in trials} == {1.0}


def test_the_published_model_misses_a_dead_motor_or_inverter_whatever_its_seed(scorer):
    dead = np.concatenate([row(dict.fromkeys(codes, 0)) for codes in (MOTOR, INVERTER)])
    for seed in range(100):
        assert not svm.fit_classifier(scorer.weights, seed).predict(dead * scorer.weights).any()


def test_one_index_in_the_lowest_band_always_gives_worse(scorer):
    r = np.random.default_rng(0).uniform(0.875, 1, (1600, 16))
    r[np.arange(1600), np.arange(1600) % 16] = np.linspace(0, 0.1249, 1600)
    assert (scorer.score(r).levels[:, 0] == NAMES.index("worse")).all()


@pytest.mark.parametrize("codes", [SUPERCAPACITOR, INVERTER, BREAKER, MOTOR])
def test_a_degraded_component_puts_the_system_in_its_band(scorer, codes):
    _, test, levels = svm.draw_rows(16, 1)
    assert (scorer.score(np.where(np.isin(CODES, codes), test, 1)).levels[:, 0] >= levels).all()


def test_default_labels_the_published_test_rows(scorer):
    _, test, levels = svm.draw_rows(16, 0)
    assert (scorer.score(test).levels[:, 0] == levels).all()


def test_support_vectors_give_scikit_learns_answers(scorer):
    r = np.random.default_rng(0).random((500, 16)) ** np.geomspace(0.02, 30, 500)[:, None]
    classifier = svm.fit_classifier(scorer.weights)
    expected = classifier.predict(r * scorer.weights)
    assert set(expected) == set(range(5))
    assert (scorer.score(r).published_levels == expected).all()
    machine = svm.fit_machine(scorer.weights)
    decisions = classifier.decision_function(r * scorer.weights)
    assert np.array([machine.decisions(each) for each in r]) == approx(decisions, abs=1e-9)


def test_the_proof_of_monotonicity_refuses_a_narrow_kernel():
    narrow = svm._unpacked(np.ones(1), gamma=5.0)
    decisions = [narrow.decisions(np.array([r]))[0] for r in np.linspace(0, 1, 50)]
    assert np.diff(decisions).min() < 0
    assert not svm.is_monotone(narrow)


@pytest.mark.parametrize("tree", [None, (1,), (2,), (1, 1, 1), (3, 40), (400,), (5,) * 30])
def test_any_tree_is_monotone_and_its_svms_know_the_levels(tree):
    rng = np.random.default_rng(0)
    parts = [
        [
            {"code": f"{part}.{k}", "ideal_high": 0, "fail_high": 1, "weight": rng.lognormal(0, 2)}
            for k in range(size)
        ]
        for part, size in enumerate(tree or ())
    ]
    scorer = (assessors_for(*parts) if tree else built_in()).members[0].scorer
    shape = (2000, len(scorer.weights))
    floor = rng.random((shape[0], 1))
    r = floor + (1 - floor) * rng.random(shape) ** rng.uniform(0.2, 8, (shape[0], 1))
    lower = r * np.where(rng.random(shape) < rng.random((shape[0], 1)), rng.uniform(0.95, 1), 1)
    assert (scorer.score(lower).scores <= scorer.score(r).scores + 1e-9).all()
    middles = np.outer([0.94, 0.75, 0.5, 0.25, 0.06], np.ones(shape[1]))
    assert scorer.score(middles).levels[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert scorer.score(middles).published_levels.tolist() == [0, 1, 2, 3, 4]
