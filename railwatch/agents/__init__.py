"""The live worker: a Faust app around the pipeline."""
