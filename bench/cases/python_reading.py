"""Reading a recording of faccessat() from Python, beside babeltrace2's bindings."""

import shutil
from functools import partial

from ..framework import SONDE, Bench, Figures, delivered

# Each takes the path and the result of every call, and counts the calls that had both.
SCRIPTS = {
    "sonde": """
import sonde
start = clock()
seen = 0
for event in sonde.read(folder):
    if event.event == "faccessat":
        seen += event.fields["filename"] == "/etc/hostname" and event.ret is not None
""",
    "sonde, columns": """
import numpy, sonde
start = clock()
table = sonde.read(folder).columns("faccessat")
seen = ((table["filename"] == "/etc/hostname") & (table["ret"] <= 0)).sum()
""",
    "bt2": """
import bt2
start = clock()
seen, path = 0, None
for message in bt2.TraceCollectionMessageIterator(folder):
    if type(message) is bt2._EventMessageConst:
        event = message.event
        name = event.name
        if name == "syscall_entry_faccessat":
            path = str(event.payload_field["filename"])
        elif name == "syscall_exit_faccessat":
            seen += path == "/etc/hostname" and int(event.payload_field["ret"]) <= 0
""",
}


def run(bench: Bench) -> None:
    calls, folder = bench.size(100_000), bench.folder / "python-recording"
    shutil.rmtree(folder, ignore_errors=True)
    bench.execute([SONDE, "record", "-o", folder, "sys:faccessat", "--",
                   bench.compile("access"), str(calls)])

    def read(script: str) -> Figures:
        whole = ("from sys import argv; from time import perf_counter as clock; folder = argv[1]"
                 f"{script}print(seen, clock() - start)")
        done = bench.execute(["env", f"PYTHONPATH={SONDE.parent / 'python'}", "/usr/bin/python3",
                              "-c", whole, folder])
        seen, seconds = done.stdout.read_text().split()
        return {"ns a call": float(seconds) * 1e9 / calls} | delivered(int(seen), calls)

    bench.measure({name: partial(read, script) for name, script in SCRIPTS.items()}, repeats=3)
    bench.compare("ns a call", "sonde", "bt2", at_most=1 / 10)
    bench.compare("ns a call", "sonde, columns", "bt2", at_most=1 / 50)
