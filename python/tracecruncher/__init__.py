"""The trace-cruncher interface to tracefs: `ftracepy`, and `ft_utils` above it."""
