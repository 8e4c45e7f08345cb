import numpy as np
import pytest
import pywt
from scipy.io import wavfile

from railwatch.connectors.model_files import load_trained_model
from railwatch.processors.diagnosis.paper import paper_features
from railwatch.training.paper_experiment import CLASSES, paper_signals


def test_features_are_the_energy_shares_of_the_reconstructed_bands():
    signal = paper_signals(True, np.random.default_rng(0))[1, 0]
    energies = []
    for node in pywt.WaveletPacket(signal, "db4", "periodization").get_level(3, "freq"):
        alone = pywt.WaveletPacket(None, "db4", "periodization")
        alone[node.path] = node.data
        energies.append(np.sum(alone.reconstruct() ** 2))
    np.testing.assert_allclose(paper_features(signal[None])[0], energies / np.sum(energies), 1e-3)


def test_train_builds_the_published_network(tmp_path, railwatch):
    signals = paper_signals(False, np.random.default_rng(0))
    for label, records in zip(CLASSES, signals, strict=True):
        (tmp_path / "set" / label).mkdir(parents=True)
        for number, record in enumerate(records[:18]):
            wavfile.write(tmp_path / "set" / label / f"{number}.wav", 4096, record)
    arguments = "train", tmp_path / "set", "-o", tmp_path / "m", "--method", "paper", "--json"
    assert railwatch(*arguments)[0]["accuracy"] > 0.7
    network = load_trained_model(tmp_path / "m")[0].network
    assert (network.omega, network.exclusive) == (0.75, False)
    assert network.output_weights.shape == (13, 3)
    features = paper_features(signals[:, :18].reshape(54, -1))
    shares = np.cumsum(np.linalg.eigvalsh(np.corrcoef(features.T))[::-1]) / 8
    assert len(network.weights) == 1 + np.argmax(shares >= 0.95)


def test_the_diagnosis_experiment_has_every_arm(tmp_path, railwatch):
    report = tmp_path / "r.html"
    arms = railwatch("experiment", "diagnosis", "--seeds", 1, "--json", "--report", report)
    assert [(arm["signals"], arm["pca"], arm["published_epochs"]) for arm in arms] == [
        (signals, pca, epochs)
        for signals in ("clean", "realistic")
        for pca, epochs in ((True, 84), (False, 218))
    ]
    for arm in arms:
        assert (arm["inputs"] < 8) == arm["pca"]
        assert arm["accuracy"] > 0.4
        assert arm["error_curve"]["5000"] < arm["error_curve"]["1"]
    assert "<svg" in report.read_text()


def test_the_health_experiment_repeats_the_published_accuracy(railwatch):
    weighted, _ = railwatch("experiment", "health", "--seeds", 3, "--json")
    assert weighted["accuracy"] == pytest.approx(weighted["published_accuracy"], abs=0.02)
