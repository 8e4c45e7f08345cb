"""From chunks of waveforms to whole windows."""
