"""Runs one command as root under a stock Debian kernel in QEMU, and exits with its status.

The guest sees this machine's files under an overlay that is thrown away, starts in the current
folder and has no network.
"""

import argparse
import math
import os
import signal
import sys
import threading
from pathlib import Path

from .guest import Guest
from .images import ARCHES, NATIVE, SERIES, USUAL_KERNEL
from .machine import Failure, Process

EXIT_GUEST_FAILED = 125


def forward_input(process: Process) -> None:
    while data := os.read(0, 65536):
        process.write(data)
    process.close("stdin")


def forward_output(process: Process) -> int:
    def flush() -> bool:
        for fd, output in process.output.items():
            while output:
                del output[:os.write(fd, output)]
        return process.returncode is not None

    process.machine.await_news(flush, lambda: "the command to end", math.inf)
    status = process.wait()
    return 128 - status if status < 0 else status


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev vm", description=__doc__)
    parser.add_argument("-k", "--kernel", choices=SERIES, default=USUAL_KERNEL)
    parser.add_argument("--arch", choices=ARCHES, default=NATIVE.debian,
                        help="a guest of another architecture sees only the current folder")
    parser.add_argument("-w", "--write", metavar="DIR", type=Path, action="append", default=[],
                        help="share a folder for writing, to bring results out")
    parser.add_argument("-a", "--append", metavar="ARGS", default="", help="kernel arguments")
    parser.add_argument("-c", "--cpus", type=int, default=2)
    parser.add_argument("-m", "--memory", default="2G")
    parser.add_argument("--kvm", action="store_true", help="use KVM; also SONDE_KVM=1")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    for folder in args.write:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")

    if ARCHES[args.arch] != NATIVE:
        args.write.append(Path.cwd())
    guest = Guest(args.kernel, shares=[folder.resolve() for folder in args.write], cpus=args.cpus,
                  memory=args.memory, kernel_args=args.append, kvm=args.kvm, arch=ARCHES[args.arch])

    def interrupt(*_: object) -> None:
        # The first Ctrl-C is the command's, and a second stops the guest.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        process.signal(signal.SIGINT, group=True)

    try:
        process = guest.spawn(args.command)
        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=forward_input, args=[process], daemon=True).start()
        return forward_output(process)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Failure, RuntimeError) as failure:
        print(f"dev vm: {failure}", file=sys.stderr)
        return EXIT_GUEST_FAILED
    finally:
        guest.stop()


sys.exit(main())
