import numpy as np
import pytest
import pywt

from railwatch.processors.diagnosis.wavelet_packet import band_coefficients, band_energies


def reference_bands(signal, level):
    packet = pywt.WaveletPacket(signal.astype(float), "db4", "periodization", maxlevel=level)
    return np.array([node.data for node in packet.get_level(level, order="freq")])


@pytest.mark.parametrize("samples", [1, 2, 5, 16, 205, 1000, 4096, 4099])
@pytest.mark.parametrize("level", [1, 3, 6])
def test_bands_match_pywavelets_in_frequency_order(samples, level):
    signals = np.random.default_rng(samples).normal(size=(2, 3, samples)).astype(np.float32)
    expected = np.array([[reference_bands(row, level) for row in rows] for rows in signals])
    energies = (expected**2).sum(axis=-1)

    np.testing.assert_allclose(band_coefficients(signals, level), expected, atol=2e-5)
    np.testing.assert_allclose(
        band_energies(signals, level), energies / energies.sum(axis=-1, keepdims=True), atol=1e-6
    )


def test_a_640_hz_tone_at_4096_hz_is_in_band_2():
    assert band_energies(np.sin(2 * np.pi * 640 * np.arange(4096) / 4096)).argmax() == 2


def test_the_transform_conserves_energy():
    signal = np.random.default_rng(0).normal(size=4096)
    assert (band_coefficients(signal) ** 2).sum() == pytest.approx((signal**2).sum(), rel=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e37])
def test_shares_do_not_depend_on_scale(scale):
    signal = np.random.default_rng(0).normal(size=512)
    np.testing.assert_allclose(band_energies(signal * scale), band_energies(signal), atol=1e-6)


def test_silence_has_no_energy_in_any_band():
    assert not band_energies(np.zeros(64)).any()
