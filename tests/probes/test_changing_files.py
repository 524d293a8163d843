"""A probe follows the file that a process really runs, and says when another takes its place."""

import platform

import pytest

from harness.probing import messages

TICKER = """
    #include <stdio.h>
    PADDING
    __attribute__((noipa)) int tick(int n) { return n; }
    int main(void) {
        puts("ready"), fflush(stdout);
        while (getchar() != EOF) printf("tick %d\\n", tick(5)), fflush(stdout);
    }"""
OTHER = "'-DPADDING=long pad(long a) { return a * 0x123456789abcdef + a / 77; }'"


def causes(events):
    return [gap["cause"] for gap in events.summary.get("gaps", [])]


@pytest.fixture
def overlay(machine, program, scratch):
    """An overlay whose lower layer has the program `app`, in a folder with a space in its name."""
    app = program(TICKER, "-DPADDING=")
    base = scratch / "all layers"
    machine.sh(f"""mkdir '{base}'; mount -t tmpfs tmpfs '{base}'; cd '{base}'
                   mkdir empty lower upper work merged; cp {app} lower/app
                   mount -t overlay overlay merged \
                       -o "lowerdir=$PWD/empty:$PWD/lower,upperdir=upper,workdir=work" """)
    yield base
    machine.run(["umount", "--lazy", base])


def ticks(sonde, process, probe):
    run = sonde.start("trace", "-p", process.pid, probe)
    process.write("x")
    process.wait_for_output("tick 5")
    return messages(run.stop())


@pytest.mark.vm
def test_each_process_is_probed_in_the_layer_that_it_runs(sonde, machine, overlay):
    app = overlay / "merged/app"
    before = machine.spawn([app])
    before.wait_for_output("ready")
    machine.run(["chmod", "750", app])
    after = machine.spawn([app])
    after.wait_for_output("ready")
    for process in before, after:
        assert ticks(sonde, process, 'app:tick "%d", n') == ["tick 5"]


@pytest.mark.vm("6.12")
def test_without_leave_to_tell_the_layers_apart_a_copy_up_is_named(sonde, machine, overlay):
    process = machine.spawn([overlay / "merged/app"])
    process.wait_for_output("ready")
    words = ["setpriv", "--bounding-set", "-sys_admin,-checkpoint_restore", sonde.path, "trace",
             "--for", "10ms", "-p", process.pid, "app:tick"]
    machine.run(["sh", "-c", 'sleep 0.1; chmod 750 "$0"', overlay / "merged/app"])
    assert "copied up in an overlay" in machine.run(words, check=False).stderr


@pytest.mark.vm
def test_a_copy_up_while_attached_is_a_gap(sonde, machine, overlay):
    machine.write(overlay / "input", "x")
    events = sonde.json("trace", "./merged/app:tick", cwd=overlay, run=[
        "sh", "-c", "merged/app <input; lower/app <input; chmod 750 merged/app; merged/app <input"])
    assert len(events) == 2
    assert causes(events) == ["file_replaced"]


@pytest.mark.host
@pytest.mark.parametrize("change, expected", [
    ("touch {app}", []), ("mv {new} {app}", ["file_replaced"]),
    ("cp {new} {app}", ["file_overwritten"])])
def test_a_file_that_changes_on_disk(sonde, program, change, expected):
    app, new = program(TICKER, "-DPADDING="), program(TICKER, OTHER)
    change = change.format(app=app, new=new)
    events = sonde.trace(f"{app}:tick", run=[
        "sh", "-ec", f"printf x | {app}; {change}; sleep 1; printf x | {app}"])
    assert events.stdout == "ready\ntick 5\n" * 2
    assert len(events) == (1 if expected else 2)
    assert causes(events) == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is that of x86-64")
@pytest.mark.thorough("6.1", "6.12", "7.3")
@pytest.mark.parametrize("touch", ["", "touch {app}; sleep 0.1;"], ids=["at_once", "after_a_touch"])
def test_new_contents_run_unharmed_at_once(sonde, machine, program, touch):
    # The new file has a constant where the old one has its probed instruction.
    old, new = (program(f"""
        asm(".globl work, body; work: jmp 1f; body: {body}; ret; 1: jmp body");
        int work(void);
        int main(void) {{ return work(); }}""", "-Wl,--build-id=none") for body in (
            "nop; .type tick, @function; tick: push %rbx; pop %rbx; xor %eax, %eax; .size tick, 5",
            "mov $42, %eax"))
    folder = machine.sh("mktemp -d").stdout.strip()
    app = f"{folder}/app"
    machine.run(["cp", old, app])
    events = sonde.trace(f"{app}:tick", "--exact-address", status=42, run=[
        "sh", "-ec", f"{app}; {touch.format(app=app)} cp {new} {app}; exec {app}"])
    assert len(events) == 1 and causes(events) == ["file_overwritten"]

    # The kernel removes the probes only after sonde has exited.
    machine.run(["cp", old, app])
    after = machine.sh(f"{sonde.path} trace --exact-address {app}:tick -- {app};"
                       f"cp {new} {app}; {app} || echo $?; rm -r {folder}")
    assert after.stdout.split()[-1] == "42"
