"""This package measures and reports: benchmarks, the doctor's report, and each model's status."""
