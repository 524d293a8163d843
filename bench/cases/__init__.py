"""A case is a module with a docstring and `def run(bench: Bench) -> None`."""
