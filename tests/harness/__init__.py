"""Runs commands on this machine and under stock kernels in QEMU. See docs/testing.md."""
