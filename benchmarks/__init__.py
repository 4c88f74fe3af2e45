"""Measurements on real data, beside peers. Run each as `python -m benchmarks.NAME`."""
