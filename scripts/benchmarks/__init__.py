"""The benchmarks behind docs/reference/performance.md. Run them with `scripts/bench`."""
