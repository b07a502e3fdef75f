"""Timings against peers in the same run. `python -m benchmarks` prints them as one table."""
