"""Lists, unions, nested attributes and named results, from a 64-bit and a 32-bit program."""

import platform
import re

import pytest

X86 = platform.machine() == "x86_64"


@pytest.fixture(scope="module",
                params=["native"] + [pytest.param("-m32", marks=pytest.mark.host)] * X86)
def app(request, workload):
    return workload("whole", request.param.replace("native", ""))


@pytest.fixture(scope="module")
def scenes(sonde, app, scenes_of):
    return scenes_of(sonde.syscalls("-y", run=app))


def named(scene, name):
    return [event for event in scene if event["event"] == name]


@pytest.mark.host
def test_entries_of_every_length_are_counted(sonde, scratch):
    for length in range(1, 256):
        (scratch / ("n" * length)).touch()
    events = sonde.syscalls("-e", "getdents64", run=["ls", "-a"])
    counts = [read["fields"]["entries"] for read in named(events, "getdents64")]
    assert sum(counts) == len(events.stdout.split()) > 256


def test_a_directory_shows_its_first_entries_and_counts_them_all(scenes):
    (listing,) = named(scenes["files"], "getdents64")
    entries = {entry["d_name"]: entry["d_type"] for entry in listing["fields"]["dirent"]}
    assert (listing["fields"]["entries"], listing["cut"]) == (100, ["dirent"])
    assert len(entries) == 1024 // 24
    files = {(f"{number:02}", "REG") for number in range(98)}
    assert entries.items() <= files | {(".", "DIR"), ("..", "DIR")}


def test_a_number_keeps_its_key_and_has_its_name_beside_it(scenes):
    (flags,), (modes,) = named(scenes["files"], "fcntl"), named(scenes["files"], "ioctl")
    assert flags["ret"] & 0o4003 == 0o4000 and flags["ret_name"].startswith("RDONLY|NONBLOCK")
    modes = modes["fields"]["arg"]
    assert (modes["c_iflag"], modes["c_iflag_name"]) == ("0x500", "ICRNL|IXON")
    assert modes["c_cc"]["VINTR"] == "0x3"
    error = named(scenes["sockets"], "getsockopt")[0]["fields"]
    assert (error["optval"], error["optval_name"]) == ([111], "ECONNREFUSED")


def test_sockets(scenes):
    own, peer, _, attach, index, send = scenes["sockets"][:6]
    ports = [event["fields"]["usockaddr"]["port"] for event in (own, peer)]
    assert own["paths"]["fd"] == "UDP:[127.0.0.1:{}->127.0.0.1:{}]".format(*ports)
    program = attach["fields"]["optval"]
    assert program["len"] == len(program["filter"]) == 1 and program["filter"][0]["k"] == "0xffff"
    assert index["fields"]["arg"] == {"ifr_name": "lo", "ifr_ifindex": 1}
    assert send["ret"] == 19 and "netlink" not in send["fields"]


def test_netlink(scenes):
    (request,), (link,), (wrong,), (refusal,) = (
        event["fields"]["netlink"] for event in scenes["netlink"][:4])
    assert (request["nlmsg_type"], request["nlmsg_flags"], request["nlmsg_seq"]) == (
        "RTM_GETLINK", "REQUEST", 7)
    assert (link["nlmsg_type"], link["payload"]["ifi_type"]) == ("RTM_NEWLINK", "LOOPBACK")
    values = {item["nla_type"]: item.get("value") for item in link["attributes"]}
    assert (values["IFLA_IFNAME"], values["IFLA_ADDRESS"]) == ("lo", "00:00:00:00:00:00")
    assert "AF_INET" in [family["nla_type"] for family in values["IFLA_AF_SPEC"]]
    assert refusal["payload"] == {"error": -19, "msg": wrong}
    assert re.fullmatch(r"NETLINK:\[ROUTE:\d+\]", scenes["netlink"][1]["paths"]["fd"])


def test_signals(scenes):
    queued, dropped = named(scenes["signals"], "signal_deliver")
    info = named(scenes["signals"], "rt_sigqueueinfo")[0]["fields"]["uinfo"]
    expected = {"si_code": -1, "si_code_name": "SI_QUEUE", "si_pid": queued["pid"], "si_int": 42}
    assert expected.items() <= queued.items() and expected.items() <= info.items()
    assert "ignored" not in queued
    assert (dropped["signal"], dropped["ignored"], dropped["si_pid"]) == (
        "SIGPIPE", True, queued["pid"])
    assert named(scenes["signals"], "rt_sigreturn")[0]["fields"] == {"mask": "[SIGHUP]"}
    assert named(scenes["signals"], "pselect6")[0]["fields"]["sig"] == {
        "sigmask": "[SIGHUP]", "sigsetsize": 8}


def test_processes(scenes):
    scene = scenes["processes"]
    sets = named(scene, "capget")[0]["fields"]["dataptr"]
    assert {"CHOWN", "SYSLOG"} <= set(sets["effective"].split("|"))
    assert named(scene, "prctl")[0]["fields"] == {
        "option": "CAPBSET_READ", "arg2": 5, "arg2_name": "KILL"}
    (clone,) = named(scene, "clone")
    assert clone["fields"]["parent_tidptr"] == clone["ret"]
    early, _, late = (event["fields"] for event in named(scene, "waitid"))
    assert "ru" not in early and late["ru"]["ru_minflt"] > 0
    assert (late["infop"]["si_code_name"], late["infop"]["si_status_name"]) == (
        "CLD_KILLED", "SIGKILL")
    # The child sends this one, and the parent ignores it.
    (notice,) = [event for event in scene if event.get("signal") == "SIGCHLD"]
    assert (notice["tid"], notice["si_pid"], notice["ignored"]) == (
        clone["tid"], clone["ret"], True)


def test_an_environment_is_only_counted(scenes):
    (call,) = named(scenes["processes"], "execve")
    assert call["fields"]["envc"] == 2 and "secret" not in str(call)


@pytest.mark.host
def test_no_abbrev_shows_environments_directories_and_members_whole(sonde, app):
    text = sonde.run("syscalls", "--no-abbrev", "--", app, check=True).stderr
    assert 'envp: ["A=secret", "B=2"]' in text
    assert len(re.findall(r"d_ino: \d+, d_off", text)) == 100
    assert re.search(r"cmd: GETFL\) = 0x\w+ \(RDONLY\|NONBLOCK", text)
    assert "optval: [ECONNREFUSED]" in text


@pytest.mark.host
def test_a_recording_is_decoded_and_filtered_like_a_live_run(sonde, app, scenes, scenes_of):
    sonde.run("record", "-o", "run", "sys:*", "--", app, check=True)
    replayed = scenes_of(sonde.json("report", "run"))
    for scene, index in [("sockets", 2), ("sockets", 3), ("netlink", 0), ("files", 2)]:
        assert replayed[scene][index]["fields"] == scenes[scene][index]["fields"]
    assert replayed["files"][1]["ret_name"] == scenes["files"][1]["ret_name"]
    for test, call in [("optval->len == 1", "setsockopt"),
                       ("uinfo->si_code == SI_QUEUE", "rt_sigqueueinfo")]:
        found = sonde.json("report", "--filter", test, "run")
        assert [event["event"] for event in found if "fields" in event] == [call]


WAITING = """
import socket
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
print("{}:{}->{}:{}".format(*client.getsockname(), *client.getpeername()), flush=True)
client.recv(1)
"""


@pytest.mark.host
def test_a_call_that_began_before_tracing_has_the_ends_of_its_socket(sonde, machine):
    app = machine.spawn(["/usr/bin/python3", "-S", "-c", WAITING])
    app.wait_for_output("\n")
    machine.wait_until(lambda: machine.read(f"/proc/{app.pid}/stat").split()[2] == "S")
    tracer = sonde.spawn("syscalls", "-y", "-e", "recvfrom", "-p", str(app.pid))
    tracer.wait_for_output(re.escape(f"<TCP:[{app.stdout.strip()}]>"), stream="stderr")
