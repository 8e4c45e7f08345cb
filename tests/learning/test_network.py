import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.processors.diagnosis.network_descent import Parameters, error_and_gradients
from railwatch.processors.diagnosis.network_estimator import WaveletNetwork
from railwatch.schemas.errors import RailwatchError


@pytest.mark.parametrize("omega", [0.75, 1.75])
@pytest.mark.parametrize("loss", ["squared", "sigmoid", "softmax"])
def test_gradients_match_finite_differences(loss, omega):
    rng = np.random.default_rng(0)
    p = Parameters(*(rng.uniform(0.5, 1.5, shape) for shape in [(4, 5), 5, 5, (5, 3), 3]))
    problem = rng.normal(size=(9, 4)), np.eye(3)[rng.integers(3, size=9)], omega, loss
    for array, gradient in zip(p, error_and_gradients(p, *problem)[1], strict=True):
        for place in np.ndindex(array.shape):
            array[place] += 1e-6
            above = error_and_gradients(p, *problem)[0]
            array[place] -= 2e-6
            below = error_and_gradients(p, *problem)[0]
            array[place] += 1e-6
            assert gradient[place] == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-8)


@parametrize_with_checks([WaveletNetwork(16, epochs=40, learning_rate=0.03)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_momentum_descent_stops_at_its_target():
    x = np.random.default_rng(0).normal(size=(30, 2)) * 0.2 + np.repeat(np.eye(3, 2), 10, 0) * 3
    y = np.repeat(list("abc"), 10)
    network = WaveletNetwork(13, solver="momentum", epochs=5000, target_error=0.01, random_state=0)
    network.fit(x, y)
    assert network.loss_curve_[-1] <= 0.01 < network.loss_curve_[-2]
    assert list(network.predict(x)) == list(y)
    assert not network.parameters_.output_biases.any()


@pytest.fixture(params=["one label", "several labels"], scope="module")
def fitted(request):
    if request.param == "one label":
        x, y = make_classification(200, n_informative=6, n_classes=4, random_state=0)
    else:
        x, y = make_multilabel_classification(200, random_state=0)
    network = WaveletNetwork(epochs=30, networks=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(), PCA(10, whiten=True), network).fit(x, y)
    return x, pipeline, FrozenNetwork.from_pipeline(*pipeline)


def test_frozen_form_matches_its_pipeline(fitted):
    x, pipeline, frozen = fitted
    np.testing.assert_allclose(frozen.probabilities(x), pipeline.predict_proba(x), atol=1e-5)


def test_frozen_form_is_bit_identical_in_any_batch(fitted):
    x, _, frozen = fitted
    for size in (1, 7):
        parts = [frozen.probabilities(x[i : i + size]) for i in range(0, len(x), size)]
        assert np.array_equal(np.vstack(parts), frozen.probabilities(x))


def test_arrays_that_do_not_fit_together_are_refused(fitted):
    arrays = fitted[2].arrays()
    with pytest.raises(RailwatchError, match="shifts has a wrong shape"):
        FrozenNetwork.from_arrays(arrays | {"shifts": arrays["shifts"][:-1]})


def test_serving_imports_no_scikit_learn():
    code = "import sys, railwatch.processors.diagnosis.network; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
