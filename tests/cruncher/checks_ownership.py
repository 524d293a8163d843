"""What a process made is removed when it exits or after it is killed, and nothing else is."""

import os
import signal
import subprocess

import tracecruncher.ftracepy as ft

from support import FOREIGN_KPROBES, LEDGER, path, raises, script, shell

MAKE = """
ft.create_instance("theirs")
ft.register_kprobe("theirs", "vfs_mkdir", "")
ft.enable_kprobe("theirs")
ft.enable_kprobe("theirs", "theirs")
"""


def objects():
    return [name for name in ft.registered_kprobe_names() if name not in FOREIGN_KPROBES] + sorted(
        name for name in os.listdir(path("instances")) if name != "foreign")


def sweep(*arguments):
    done = subprocess.run([os.environ["SWEEP"], *arguments], capture_output=True, text=True)
    return done.returncode, sorted(done.stdout.splitlines())


def check_exit_cleans_up_but_a_forked_childs_does_not():
    ft.register_kprobe("mine", "vfs_mkdir", "")
    done = script(MAKE + """
if not os.fork():
    assert ft.get_all_instances() == []
    ft.create_instance("childs")
    sys.exit()
os.wait()
print(sorted(os.listdir(ft.dir() + "/instances")), ft.registered_kprobe_names()[-1])
1 / 0
""")
    output, errors = done.communicate()
    assert output == "['foreign', 'theirs'] tcrunch/theirs\n"
    assert errors.endswith("ZeroDivisionError: division by zero\n")
    assert objects() == ["tcrunch/mine"]


def check_ctrl_c_cleans_up_while_a_thread_still_traces():
    done = script(MAKE + """
import _thread, time
ft.tracing_OFF("theirs")
_thread.start_new_thread(ft.iterate_trace, ("builtins", "max", "theirs"))
while not ft.is_tracing_ON("theirs"):
    time.sleep(0.01)
print(flush=True)
time.sleep(1000)
""")
    done.stdout.readline()
    assert objects() == ["tcrunch/theirs", "theirs"]
    done.send_signal(signal.SIGINT)
    assert done.communicate()[1].endswith("KeyboardInterrupt\n")
    assert objects() == []


def check_a_sweep_removes_what_the_killed_left_and_nothing_else():
    ft.create_instance("mine")
    ft.register_kprobe("mine", "vfs_mkdir", "")
    killed = script(MAKE + """
ft.create_instance("reused")
ft.register_kprobe("reused", "vfs_mkdir", "")
ft.create_instance("brief")
ft.destroy_instance("brief")
if not os.fork():  # a child that lives on must not keep its parent's ledger locked
    print(flush=True)
sys.stdin.read()
""")
    killed.stdout.readline()
    assert sweep("clean") == (0, ["0 in all"])
    assert [file.stat().st_mode & 0o777 for file in os.scandir(LEDGER)] == [0o600] * 2
    killed.kill()
    killed.wait()
    shell("rmdir instances/reused; mkdir instances/reused instances/brief\n"
          "echo -:tcrunch/reused >>kprobe_events\n"
          "echo p:tcrunch/reused vfs_mkdir >>kprobe_events\n"
          "echo 2 >/proc/sys/vm/drop_caches")  # an object must stay recognisable after this
    with raises(ft.tfs_error, "sonde doctor --clean"):
        ft.create_instance("theirs")

    kprobe, instance = (f"{what}, left by process {killed.pid}"
                        for what in ("event tcrunch/theirs", "instance theirs"))
    assert sweep() == (0, ["2 in all", f"found {kprobe}", f"found {instance}"])
    with open(path("trace_pipe", "theirs")):
        assert sweep("clean") == (1, [
            "2 in all", "cannot remove instance theirs: Device or resource busy",
            f"removed {kprobe}"])
    assert sweep("clean") == (0, ["1 in all", f"removed {instance}"])
    assert objects() == ["tcrunch/mine", "tcrunch/reused", "brief", "mine", "reused"]
    killed.communicate()
    shell("rmdir instances/reused instances/brief; echo -:tcrunch/reused >>kprobe_events")


def check_a_kill_at_any_moment_leaves_nothing_that_a_sweep_misses():
    for delay in range(1, 80, 13):
        pid = os.fork()
        if not pid:
            signal.setitimer(signal.ITIMER_REAL, delay / 1000)  # SIGALRM kills as SIGKILL does
            try:
                while True:
                    ft.register_kprobe("churn", "vfs_mkdir", "")
                    ft.destroy_instance(ft.create_instance())
                    ft.unregister_kprobe("churn")
            finally:
                os._exit(1)
        assert os.waitpid(pid, 0)[1] == signal.SIGALRM
        assert sweep("clean")[0] == 0 and objects() == []
