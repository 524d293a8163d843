"""What the kernel's own values print as: paths, argument lists, fields and per-CPU data."""

from pathlib import Path

import pytest

from harness.probing import refusal

FILES = """
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <stdio.h>
    #include <unistd.h>
    int main(int count, char **words) {
        char *many[41] = {}, *none[] = { "A=b", 0 };
        int ends[2], file = open("made", O_CREAT | O_WRONLY, 0600);
        for (int i = 0; i < 40; i++)
            asprintf(&many[i], "w %d", i);
        pipe(ends), dup2(file, 9);
        fsync(file), fsync(ends[0]), fsync(AT_FDCWD), fsync(77), fsync(-1);
        execve("/no/such/file", many, none);
        many[2] = 0;
        execve("/bin/true", many, none + 1);
    }"""


def values(events, name):
    return [list(event["fields"].values()) for event in events if event["event"] == name]


def test_paths_and_argument_lists(sonde, program, scratch):
    app, file = program(FILES), "$task->files->fdt->fd[9]"
    events = sonde.trace(
        "sys:fsync path(fd)", 'r:sys:openat (path(retval) ~ "*/made") path(retval)',
        f"sys:fsync (fd == 77) path({file}->f_path), path({file}->f_path.dentry), "
        f"path({file}->f_inode), path({file}->f_mapping), path($task->mm)",
        'sys:execve (argv[0] == "w 0") argv, envp', "t:sched:sched_process_exec", run=app)
    made = f"{scratch}/made"
    synced = values(events, "fsync")
    (objects,) = (row for row in synced if len(row) > 1)
    paths = [row[0] for row in synced if len(row) == 1]
    assert paths[1].startswith("pipe:[")
    assert paths[:1] + paths[2:] == [made, str(scratch), None, None]
    assert values(events, "openat") == [[made]]
    assert objects == [made, made, made, made, str(app)]
    words = [f"w {i}" for i in range(32)]
    assert values(events, "execve") == [[words, ["A=b"]], [words[:2], []]]
    assert [event.get("cut") for event in events if event["event"] == "execve"] == [["argv"], None]
    assert events[-1]["fields"] == {"filename": "/bin/true", "pid": events[-1]["pid"],
                                    "old_pid": events[-1]["pid"]}


@pytest.mark.host
def test_a_dentry_whose_mount_is_not_known_says_so(sonde, program):
    app = program("""#include <fcntl.h>
        #include <unistd.h>
        int main(void) { dup2(open("/proc/sys/kernel", 0), 9), dup2(open("/proc", 0), 8), sync(); }
        """.replace("sync()", "fsync(9)"))
    events = sonde.trace("sys:fsync " + ", ".join(
        f"path($task->files->fdt->fd[{fd}]->f_path.dentry)" for fd in (9, 8)), run=app)
    assert values(events, "fsync") == [[".../sys/kernel", "..."]]
    assert "takes a descriptor" in refusal(sonde, "sys:fsync path($task)")


@pytest.mark.vm("6.1")
def test_any_cpus_copy_of_a_variable(sonde, program):
    app = program("#include <unistd.h>\nint main(void) { fsync(-1); }")
    counts = "$task->nsproxy->net_ns->loopback_dev->pcpu_refcnt"
    events = sonde.trace(
        "sys:fsync per_cpu(runqueues, $cpu).curr == $task, per_cpu(runqueues, 0).cpu, "
        "per_cpu(runqueues, 1).cpu, per_cpu(runqueues, $cpu + 100000).cpu, "
        f"(long)per_cpu_ptr({counts}, 1) - (long)&per_cpu(runqueues, 1) == "
        f"(long)this_cpu_ptr({counts}) - (long)&per_cpu(runqueues, $cpu), "
        f"*this_cpu_ptr({counts}) < 1000, this_cpu_ptr((int *)0)", run=app)
    assert values(events, "fsync") == [[1, 0, 1, None, 1, 1, "0x0"]]


@pytest.mark.vm("6.1")
@pytest.mark.thorough
def test_the_oldest_verifier_takes_errors_and_lists(sonde, program):
    go = program((Path(__file__).parent.parent / "debug_data/values/library.go").read_text(),
                 language="go")
    events = sonde.trace(f"{go}:main.lists words", f'r:{go}:main.fail (retval ~ "open*") retval',
                         run=go)
    assert [list(event["fields"].values()) for event in events] == [
        [["one", "two"]], [[]], ["open /no/such/file: no such file or directory"]]
