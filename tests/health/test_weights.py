import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize

from railwatch.connectors.profiles import load_profile
from railwatch.processors.health.combination import combine, dfp
from railwatch.processors.health.weights import (
    ahp,
    entropy_weights,
    grey_weights,
    profile_weights,
)

Q = np.array([(0.95, 0.9, 0.98, 0.8), (0.9, 0.7, 0.96, 0.85), (0.85, 0.5, 0.97, 0.9)])
STUCK = np.c_[np.full(3, 0.05), Q[:, 1:]]


def matrix(a, b, c):
    return ((1, a, b), (1 / a, 1, c), (1 / b, 1 / c, 1))


@pytest.fixture(scope="module")
def traction():
    return profile_weights(load_profile())


def test_built_in_judgments_give_the_published_vectors(traction):
    assert [part.share for part in traction] == approx([0.3636, 0.1818, 0.3636, 0.0910], abs=1e-4)
    published = (
        (0.1818, 0.3636, 0.3636, 0.0910),
        (0.0589, 0.1176, 0.2353, 0.2353, 0.2353, 0.1176),
        (0.3334, 0.3333, 0.3333),
        (0.4286, 0.4286, 0.1428),
    )
    for part, weights, expected in zip(load_profile().components, traction, published, strict=True):
        assert weights.ahp == approx(expected, abs=1e-4)
        assert ahp(part.judgments).consistency_ratio == approx(0, abs=1e-12)


def test_ahp():
    weights, eigenvalue, ratio = ahp(matrix(3, 5, 3))
    assert weights == approx([0.6370, 0.2583, 0.1047], abs=1e-4)
    assert (eigenvalue, ratio) == approx((3.0385, 0.0332), abs=1e-4)
    assert ahp(matrix(3, 1 / 3, 3)).consistency_ratio == approx(1.1494, abs=1e-4)
    assert ahp(((1, 9), (1 / 9, 1))).consistency_ratio == ahp(((1,),)).consistency_ratio == 0


@pytest.mark.parametrize(
    ("method", "rows", "expected"),
    [
        (entropy_weights, Q, (0.0345, 0.9256, 0.0012, 0.0387)),
        (grey_weights, Q, (0.2574, 0.2324, 0.2589, 0.2513)),
        (entropy_weights, STUCK, (0, 0.9587, 0.0012, 0.0401)),
        (grey_weights, STUCK, (0.2031, 0.2611, 0.2669, 0.2689)),
        (entropy_weights, np.zeros((3, 2)), (0.5, 0.5)),
        (entropy_weights, np.array([(0, 1.0), (1, 1)]), (1, 0)),
        (grey_weights, np.ones((3, 2)), (0.5, 0.5)),
    ],
)
def test_weights_from_data(method, rows, expected):
    assert method(rows) == approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("position", "shares", "combined", "cross_entropy", "in_system"),
    [
        (0, ".445 .255 .300", ".1946 .3182 .3302 .1570", 0.025520, ".0708 .1157 .1200 .0571"),
        (
            1,
            ".382 .381 .238",
            ".1302 .1955 .1606 .1970 .1614 .1553",
            0.062227,
            ".0237 .0355 .0292 .0358 .0293 .0282",
        ),
        (2, ".324 .352 .325", ".3171 .3380 .3449", 0.000381, ".1153 .1229 .1254"),
        (3, ".377 .249 .374", ".3798 .3642 .2560", 0.022593, ".0346 .0331 .0233"),
    ],
)
def test_combination(traction, position, shares, combined, cross_entropy, in_system):
    def numbers(text):
        return [float(number) for number in text.split()]

    part = traction[position]
    assert part.combination.shares == approx(numbers(shares), abs=0.01)
    assert part.combined == approx(numbers(combined), abs=2e-4)
    # The published AHP vectors are rounded, and ours come from the judgments.
    assert part.combination.cross_entropy == approx(cross_entropy, abs=5e-5)
    assert part.share * part.combined == approx(numbers(in_system), abs=2e-4)
    methods = np.stack([part.ahp, part.entropy, part.grey])
    assert (methods.min(axis=0) <= part.combined).all()
    assert (part.combined <= methods.max(axis=0)).all()
    assert part.combined == approx(methods.mean(axis=0), abs=0.011)


@pytest.mark.parametrize("seed", range(10))
def test_combination_is_as_low_as_another_optimiser_gets(seed):
    methods = np.maximum(np.random.default_rng(seed).dirichlet(np.ones(5), 3), 0.02)
    methods /= methods.sum(axis=1, keepdims=True)

    def objective(shares):
        mix = shares @ methods / shares.sum()
        divergences = (mix * np.log(mix / methods)).sum(axis=1)
        support = 1 / (1 + divergences)
        return (support / support.sum()) @ divergences

    best = minimize(objective, np.full(3, 1 / 3), bounds=[(1e-9, 1)] * 3)
    result = combine(methods)
    assert result.cross_entropy == approx(objective(result.shares))
    assert result.cross_entropy <= best.fun + 1e-6


def test_a_zero_weight_still_combines():
    methods = np.stack([np.full(4, 0.25), entropy_weights(STUCK), grey_weights(STUCK)])
    assert combine(methods).weights.min() > 0.01


def test_dfp_finds_a_curved_valleys_minimum():
    def rosenbrock(point):
        x, y = point
        gradient = np.array([-2 * (1 - x) - 40 * x * (y - x * x), 20 * (y - x * x)])
        return (1 - x) ** 2 + 10 * (y - x * x) ** 2, gradient

    assert dfp(rosenbrock, np.array([-1.0, 1.0]))[1] == approx([1, 1], abs=1e-5)
