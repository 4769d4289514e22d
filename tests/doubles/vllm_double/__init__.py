"""vLLM 0.24.0 without a GPU, from the standard library alone. See docs/doubles.md."""

VERSION = "0.24.0"
