"""Waveform diagnosis: wavelet packet, PCA, wavelet neural network."""
