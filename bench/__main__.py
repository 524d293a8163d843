"""Measures sonde and its peers in turns, and prints ratios with their range."""

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from . import cases
from .framework import Bench


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(known))
    parser.add_argument("--quick", action="store_true", help="only show that the cases run")
    parser.add_argument("--short", action="store_true",
                        help="a fifth of the work in at most five rounds: sooner, and less exact")
    args = parser.parse_args()
    for name in set(args.cases) - set(known):
        parser.error(f"unknown case '{name}'; there are {', '.join(known)}")

    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs; medians, with [least, most]")
    failed = False
    for name in args.cases or known:
        case = importlib.import_module(f"{cases.__name__}.{name}")
        print(f"\n{name}: {case.__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="sonde-bench-") as folder:
            bench = Bench(Path(folder), args.quick, args.short)
            case.run(bench)
            failed |= bench.failed
    return int(failed)


sys.exit(main())
