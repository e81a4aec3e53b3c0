"""The passes over stream code. `pipeline.STREAM_PASSES` gives their order."""
