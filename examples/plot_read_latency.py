#!/usr/bin/python3
"""Plot how long each read() of a recording took. Needs NumPy and Matplotlib.

    sudo sonde record -o run1 sys:read -- tar cf /dev/zero /usr/share/doc
    sudo ./plot_read_latency.py run1 latency.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import sonde

if len(sys.argv) != 3:
    sys.exit(__doc__)
reads = sonde.read(sys.argv[1]).columns("read")
if "duration_ns" not in reads:
    sys.exit(f"{sys.argv[1]} holds no read()")

# A call that never returned has a masked duration.
returned = ~np.ma.getmaskarray(reads["duration_ns"])  # type: ignore[no-untyped-call]
seconds = (reads["time"] - reads["time"].min())[returned] / np.timedelta64(1, "s")
latency = np.asarray(reads["duration_ns"][returned]) / 1000

figure, axes = plt.subplots()
axes.plot(seconds, latency, ".", alpha=0.5)
axes.set(xlabel="time (s)", ylabel="latency (µs)", yscale="log", title="read()")
figure.savefig(sys.argv[2])
print(f"{len(latency)} reads, median {np.median(latency):.1f} µs")
