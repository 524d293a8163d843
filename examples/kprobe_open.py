#!/usr/bin/python3
"""Print each file that a command opens, with its flags and mode.

    sudo ./kprobe_open.py cat /etc/hostname
"""

import sys

import tracecruncher.ft_utils as tc
import tracecruncher.ftracepy as ft

# long do_sys_openat2(int dfd, const char __user *filename, struct open_how *how)
# struct open_how { __u64 flags; __u64 mode; __u64 resolve; }
probe = tc.kprobe("open", func="do_sys_openat2")
probe.add_string_arg("file", param_id=2, usr_space=True)
probe.add_ptr_arg("flags", param_id=3, param_type="x64")
probe.add_ptr_arg("mode", param_id=3, param_type="x64", offset=8)


def callback(event: ft.tep_event, record: ft.tep_record) -> None:
    file = event.parse_record_field(record, "file")
    flags = event.parse_record_field(record, "flags")
    mode = event.parse_record_field(record, "mode")
    print(f"{file!r} flags={flags:#x} mode={mode:#o}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} COMMAND [ARG...]")
    probe.register()
    instance = ft.create_instance(tracing_on=False)
    probe.enable(instance)
    ft.trace_process(sys.argv[1:], instance=instance)
