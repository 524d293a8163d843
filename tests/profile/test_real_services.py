"""Debian's own programs under load: how many samples reach the thread's first function.

It needs the packages of the group [thorough]. With `-s`, pytest shows perf's figures too.
"""

import re
import signal
import socket
from pathlib import Path

import pytest

pytestmark = [pytest.mark.host, pytest.mark.thorough]

SECONDS, HZ = "4", "499"
# A stripped program has no symbol for _start, so perf need only reach what that calls.
FIRST_FUNCTIONS = r"__libc_start_\S+|start_thread|_*clone3?|_dl_start_user"

PYTHON_WORK = r"""
import decimal, json, re, sqlite3, zlib
rows = [{"id": n, "name": f"row {n}", "tags": [[n]] * 5} for n in range(2000)]
print("ready", flush=True)
while True:
    text = json.dumps(sorted(json.loads(json.dumps(rows)), key=lambda row: row["name"]))
    zlib.decompress(zlib.compress(re.sub(r"\d+", lambda m: m[0][::-1], text).encode()))
    sum(decimal.Decimal(n).sqrt() for n in range(300))
    base = sqlite3.connect(":memory:")
    base.execute("create table t (id, name)")
    base.executemany("insert into t values (:id, :name)", rows)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def python3(machine, scratch):
    server = machine.spawn(["/usr/bin/python3", "-c", PYTHON_WORK])
    server.wait_for_output("ready")
    return server, None


def redis(machine, scratch):
    path = scratch / "socket"
    server = machine.spawn(["redis-server", "--port", "0", "--unixsocket", path, "--save", ""])
    server.wait_for_output("(?i)ready to accept")
    return server, ["redis-benchmark", "-s", path, "-l", "-q", "-n", "20000", "-P", "8"]


def nginx(machine, scratch):
    port = free_port()
    (scratch / "index.html").write_text(" ".join(map(str, range(2000))))
    (scratch / "nginx.conf").write_text(f"""
        daemon off; user root; pid {scratch}/pid; error_log stderr notice; events {{}}
        http {{ access_log off; gzip on;
                server {{ listen 127.0.0.1:{port}; root {scratch}; }} }}""")
    server = machine.spawn(["/usr/sbin/nginx", "-e", "stderr", "-c", scratch / "nginx.conf"])
    server.wait_for_output(r"start worker process \d", stream="stderr")
    return server, ["ab", "-k", "-c", "8", "-t", "120", "-n", "5000000", "-H",
                    "Accept-Encoding: gzip", f"http://127.0.0.1:{port}/"]


def postgres(machine, scratch):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = ["setpriv", "--reuid", "postgres", "--regid", "postgres", "--clear-groups"]
    scratch.chmod(0o777)
    machine.run([*user, tools / "initdb", "--no-sync", "-D", "data"])
    server = machine.spawn([*user, tools / "postgres", "-D", "data", "-F", "-h", "", "-k", scratch])
    server.wait_for_output("ready to accept", stream="stderr")
    bench = [tools / "pgbench", "-h", scratch, "-U", "postgres"]
    machine.run([*bench, "-i", "postgres"])
    return server, [*bench, "-c", "2", "-T", "120", "postgres"]


def perf_figures(machine, pid, scratch):
    pids = [str(pid), *machine.read(f"/proc/{pid}/task/{pid}/children").split()]
    machine.run(["perf", "record", "-N", "-e", "cpu-clock", "-F", HZ, "--call-graph", "dwarf",
                 "-o", "perf.data", "-p", ",".join(pids), "--", "sleep", SECONDS])
    stacks = machine.run(["perf", "script", "-i", "perf.data", "--no-inline", "--max-stack", "1000",
                          "-F", "comm,ip,sym"]).stdout
    stacks = stacks.strip().split("\n\n")
    whole = sum(bool(re.search(rf" ({FIRST_FUNCTIONS})$", one, re.MULTILINE)) for one in stacks)
    return whole, len(stacks), (scratch / "perf.data").stat().st_size


@pytest.mark.parametrize("service", [python3, redis, nginx, postgres])
def test_99_of_100_samples_reach_the_first_function(sonde, machine, scratch, service):
    server, load = service(machine, scratch)
    client = load and machine.spawn(load)
    sonde.run("record", "--profile", "cpu", "--hz", HZ, "-o", "run", "--for", f"{SECONDS}s",
              "-p", server.pid, check=True)
    theirs = perf_figures(machine, server.pid, scratch)
    if client:
        client.signal(signal.SIGKILL)
    server.signal(signal.SIGINT)
    server.wait()

    samples = sonde.json("report", "run")
    outermost = [one["ustack"][-1] if one["ustack"] else {} for one in samples]
    whole = [frame for one, frame in zip(samples, outermost) if "cut" not in one and frame]
    size = sum(path.stat().st_size for path in (scratch / "run").rglob("*") if path.is_file())
    for name, (reached, count, size) in ("sonde", (len(whole), len(samples), size)), ("perf",
                                                                                      theirs):
        print(f"\n{service.__name__}, {name}: {reached} of {count} whole "
              f"({100 * reached / count:.1f}%), {size // count} bytes a sample", end="")
    print("\nsonde's whole stacks end in", {frame.get("symbol") or frame["module"]
                                            for frame in whole})
    for one in [one for one in samples if "cut" in one][:10]:
        print("cut:", [frame.get("symbol") or frame.get("module") for frame in one["ustack"] or []])
    assert len(samples) >= 50 and len(whole) >= 0.99 * len(samples)
