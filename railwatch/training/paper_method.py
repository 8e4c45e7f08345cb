"""The published method, with the published constants."""

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from railwatch.processors.diagnosis.network import FrozenNetwork
from railwatch.processors.diagnosis.network_estimator import WaveletNetwork

OMEGA = 0.75  # as printed; 1.75 is usual for a Morlet wavelet
MAX_EPOCHS = 5000  # ours: the paper gives only the target error
TARGET_ERROR = 0.01


def paper_pipeline(seed: int, pca: bool = True, omega: float = OMEGA) -> Pipeline:
    """PCA of standardised features is PCA on their correlation matrix."""
    network = WaveletNetwork(
        13,
        omega=omega,
        solver="momentum",
        learning_rate=0.01,
        momentum=0.923,
        target_error=TARGET_ERROR,
        epochs=MAX_EPOCHS,
        random_state=seed,
    )
    reduction = PCA(0.95, svd_solver="full") if pca else None
    return Pipeline([("scaler", StandardScaler()), ("pca", reduction), ("network", network)])


def fit_paper(
    features: NDArray[np.floating], classes: NDArray[np.intp], seed: int, omega: float
) -> FrozenNetwork:
    return FrozenNetwork.from_pipeline(*paper_pipeline(seed, omega=omega).fit(features, classes))
