#!/usr/bin/python3
"""Count the outcomes of a command's attempts to open files, with a return probe.

    sudo ./kretprobe_open.py cat /etc/hostname /missing
"""

import errno
import sys
from collections import Counter

import tracecruncher.ftracepy as ft

outcomes: Counter[str] = Counter()


def callback(event: ft.tep_event, record: ft.tep_record) -> None:
    result = event.parse_record_field(record, "result")
    outcomes["opened" if result >= 0 else errno.errorcode.get(-result, str(result))] += 1


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} COMMAND [ARG...]")

    # Without a type, $retval is an unsigned register on older kernels.
    ft.register_kretprobe("opened", function="do_sys_openat2", probe="result=$retval:s32")
    instance = ft.create_instance(tracing_on=False)
    ft.enable_kprobe("opened", instance)
    ft.trace_process(sys.argv[1:], instance=instance)
    for outcome, count in outcomes.most_common():
        print(f"{count:7} {outcome}")
