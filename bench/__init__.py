"""Benchmarks of sonde beside other tracers. Each module of cases/ is one case."""
