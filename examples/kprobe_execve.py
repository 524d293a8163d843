#!/usr/bin/python3
"""Print the arguments of each program that a command, or any descendant, executes.

    sudo ./kprobe_execve.py sh -c 'ls / | wc -l'
"""

import sys

import tracecruncher.ft_utils as tc
import tracecruncher.ftracepy as ft

MAX_ARGUMENTS = 16


def kernel_symbol(function: str) -> str:
    """Return the name that the compiler left a static function, such as NAME.isra.0."""
    with open("/proc/kallsyms") as symbols:
        for line in symbols:
            if function in line:
                name = line.split()[2]
                if name.split(".")[0] == function and ".cold" not in name:
                    return name
    sys.exit(f"this kernel has no function {function}")


def callback(event: ft.tep_event, record: ft.tep_record) -> None:
    argv = tc.parse_record_array_field(event, record, "argv", size=MAX_ARGUMENTS)
    print(event.get_pid(record), argv)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} COMMAND [ARG...]")

    # int do_execveat_common(int fd, struct filename *filename, struct user_arg_ptr argv, ...)
    # A user_arg_ptr is a flag and a pointer, in two registers: the pointer is in the fourth.
    probe = tc.kprobe("execve", func=kernel_symbol("do_execveat_common"))
    probe.add_string_array_arg("argv", param_id=4, usr_space=True, size=MAX_ARGUMENTS)
    probe.register()
    instance = ft.create_instance(tracing_on=False)
    probe.enable(instance)
    ft.trace_process(sys.argv[1:], instance=instance)
