"""Events can say which host, boot and container they come from."""

import re

import pytest

CONTAINER = "0123456789abcdef" * 4


@pytest.mark.vm("6.12")
def test_events_carry_host_boot_and_container(sonde, machine, scratch):
    cgroup = f"/sys/fs/cgroup/system.slice/docker-{CONTAINER}.scope/inner"
    machine.run(["mkdir", "-p", cgroup])
    script = ["sh", "-c", f"cd /; echo $$ >{cgroup}/cgroup.procs; cd /tmp"]
    outside = {"host": machine.run(["hostname"]).stdout.strip(),
               "boot": machine.read("/proc/sys/kernel/random/boot_id").strip()}
    expected = [outside, outside | {"container": CONTAINER}]
    flag = ["--context", "host,boot,container"]

    def contexts(events):
        return [event["context"] for event in events if event["event"] == "chdir"]

    assert contexts(sonde.trace(*flag, "sys:chdir filename", run=script)) == expected
    assert contexts(sonde.syscalls(*flag, "-e", "chdir", run=script)) == expected
    sonde.run("record", "-o", scratch / "run", *flag, "sys:chdir", "--", *script, check=True)
    assert contexts(sonde.json("report", scratch / "run")) == expected

    rows = sonde.trace("--context", "container", "sys:chdir count()", run=script)
    assert {row["keys"].get("container"): row["value"] for row in rows} == {None: 1, CONTAINER: 1}


@pytest.mark.host
def test_an_unknown_context_is_refused(sonde):
    refused = sonde.run("trace", "--context", "pod", "sys:chdir", "--", "true")
    assert refused.returncode == 2 and "'pod' is not a context" in refused.stderr


@pytest.mark.host
def test_summaries_and_aggregates_carry_the_host(sonde, machine):
    context = {"host": machine.run(["hostname"]).stdout.strip()}
    summary = "--context", "host", "-s", "-e", "execve"
    text = sonde.run("syscalls", *summary, "true", check=True).stderr
    assert re.search(r"execve +1 +0 ", text)
    (row,) = sonde.syscalls(*summary, run=["true"])
    assert (row["calls"], row["context"]) == (1, context)
    (row,) = sonde.trace("--context", "host", "sys:exit_group count()", run=["true"])
    assert (row["value"], row["context"]) == (1, context)


@pytest.mark.host
@pytest.mark.parametrize("recorded", [[], ["--context", "host"]])
def test_replayed_calls_and_summaries_show_their_host_once(sonde, machine, recorded):
    sonde.run("record", "-o", "run", *recorded, "sys:execve", "--", "true", check=True)
    (line,) = sonde.run("report", "run", "--context", "host", check=True).stdout.splitlines()
    assert line.count("host: ") == 1
    host, summary = machine.run(["hostname"]).stdout.strip(), ["run", "--context", "host", "-s"]
    assert [row["context"] for row in sonde.json("report", *summary)] == [{"host": host}]
    assert f") on {host}, 1 call," in sonde.run("report", *summary).stdout
