"""Benchmarks and long runs. A module with `run()` is a name for `./run bench --name`."""
