"""The fields of tracepoints, at the places and with the types that their formats give."""
import pytest


@pytest.fixture(scope="module")
def app(program):
    return program("""
        #include <fcntl.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <signal.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            struct timespec pause = { 0, 4321 };
            syscall(SYS_mkdirat, AT_FDCWD, (char[]){ "absent/folder" }, 0751);
            syscall(SYS_nanosleep, &pause, 0);
            syscall(SYS_getpgid, 0, 0, 0, 0, 0, -66L);
            prctl(PR_SET_NAME, "renamed");
            signal(SIGUSR1, SIG_IGN);
            raise(SIGUSR1);
        }""")


@pytest.fixture(scope="module")
def fields(sonde, app):
    events = sonde.trace(
        "t:sched:sched_process_exec args->filename, args->old_pid",
        "t:syscalls:sys_enter_mkdirat args->dfd, args->pathname, args->mode",
        "t:syscalls:sys_e?it_mkdira* args->ret",
        "t:sys*:sys_enter_nanosleep args->rqtp->tv_nsec",
        "t:raw_syscalls:sys_enter (args->args[5] == -66) (long)args->args[5]",
        "t:task:task_rename (args->newcomm == \"renamed\") args->newcomm",
        "t:signal:signal_generate (args->sig != SIGCHLD) args->sig, args->code",
        run=app)
    found = {event["event"]: list(event["fields"].values()) for event in events}
    return found | {"pid": events[-1]["pid"]}


@pytest.mark.core
def test_strings_of_varying_length_and_the_fields_after_them(fields, app):
    assert fields["sched_process_exec"] == [str(app), fields["pid"]]


def test_arguments_of_system_calls_have_their_declared_types(fields):
    assert fields["sys_enter_mkdirat"] == [-100, "absent/folder", 0o751]
    assert fields["sys_exit_mkdirat"] == [-2]


def test_pointer_to_a_struct_has_its_members(fields):
    assert fields["sys_enter_nanosleep"] == [4321]


def test_arrays_and_signs(fields):
    assert fields["sys_enter"] == [-66]
    assert fields["task_rename"] == ["renamed"]
    assert fields["signal_generate"] == [10, -6]


@pytest.mark.host
def test_tracefs_need_not_be_mounted_and_stays_so(machine, build):
    result = machine.run(["unshare", "-m", "sh", "-ec", f"""
        umount -a -t tracefs
        {build}/sonde trace 't:sched:sched_process_exec "%s", args->filename' -- \
            /bin/cat /proc/mounts"""])
    assert "/bin/cat" in result.stdout and "tracefs" not in result.stdout
