"""What the kernel did not write is not shown as if it had."""

import json
import platform

import pytest

ABIS = ["native", "-m32"] if platform.machine() == "x86_64" else ["native"]


@pytest.fixture(scope="module", params=ABIS)
def abi(request):
    return request.param


def fields_of(scenes):
    return {name: [event["fields"] | {"cut": event.get("cut")}
                   for event in scene if "fields" in event]
            for name, scene in scenes.items()}


@pytest.fixture(scope="module")
def scenes(sonde, workload, abi, scenes_of):
    app = workload("unwritten", abi.replace("native", ""))
    return fields_of(scenes_of(sonde.syscalls(run=app)))


@pytest.mark.parametrize("kind, data", [
    ("tcp", ""), ("stream", "new data"), ("datagram", "new data")])
def test_msg_trunc_shows_data_only_where_it_arrives(scenes, kind, data):
    plain, message, messages = scenes[kind]
    assert plain.get("ubuf") == (data or None)
    assert message["msg"]["msg_iov"] == [{"iov_base": data, "iov_len": 8}]
    assert messages["mmsg"][0]["msg_iov"] == [{"iov_base": data, "iov_len": 8}]


def test_an_address_is_cut_where_its_room_ends(scenes):
    received, own = scenes["addresses"]
    assert [message["msg_name"]["path"] for message in received["mmsg"]] == ["sen", "sender", "s"]
    assert (received["cut"], own["cut"]) == (["mmsg"], ["usockaddr"])
    assert own["usockaddr"]["path"] == "se"


def test_vmsplice_goes_by_the_end_of_the_pipe(scenes):
    assert [call.get("uiov") for call in scenes["vmsplice"]] == [
        [{"iov_base": "new", "iov_len": 3}], [{"iov_base": "new", "iov_len": 8}], None,
        [{"iov_base": "late", "iov_len": 4}]]


def test_an_offset_is_signed_unless_it_is_a_half(scenes, abi):
    offset = -1 if abi == "native" else 2**32 - 1
    assert [call["pos_l"] for call in scenes["offsets"]] == [offset, offset]


def test_statx_has_only_the_members_of_its_mask(scenes):
    status = scenes["statuses"][0]["buffer"]
    has_time = bool({"MTIME", "BASIC_STATS"} & set(status["stx_mask"].split("|")))
    assert status.get("stx_mtime") == (-5 if has_time else None)
    assert status["stx_ino"] == scenes["statuses"][1]["statbuf"]["st_ino"]


def test_a_success_that_seccomp_fakes_has_no_output(scenes):
    (call,) = scenes["faked"]
    assert call["filename"] == "." and "buffer" not in call


def test_a_time_before_1970_is_negative(scenes):
    assert scenes["statuses"][1]["statbuf"]["st_mtime"] == -5


@pytest.mark.host
def test_a_recording_shows_the_same(sonde, machine, workload, abi, scenes, scenes_of):
    app = workload("unwritten", abi.replace("native", ""))
    sonde.run("record", "-o", "run", "sys:*", "--", app, check=True)
    replayed = fields_of(scenes_of(sonde.json("report", "run")))
    for name in ("tcp", "addresses", "vmsplice"):
        assert replayed[name] == scenes[name]
    status = replayed["statuses"][0]["buffer"]
    assert status.keys() == scenes["statuses"][0]["buffer"].keys()
    assert f"stx_ino = {status['stx_ino']}" in machine.run(["babeltrace2", "./run"]).stdout


def test_a_failed_poll_has_no_results(scenes):
    assert scenes["failures"][0]["ufds"] == [{"fd": -1, "events": "IN", "revents": "0"}]


@pytest.mark.host
def test_a_held_call_shows_the_input_that_it_overwrote(sonde, workload):
    events = sonde.syscalls("--failure", "-e", "capset", run=workload("unwritten"))
    assert [event["fields"]["header"] for event in events if "fields" in event] == [
        {"version": "0x7", "pid": 0}]


@pytest.mark.host
@pytest.mark.parametrize("flags", [[], ["--duration", "1"]], ids=["entered", "surveyed"])
@pytest.mark.parametrize("call, name, shown", [
    ("ppoll", "ufds", [{"fd": -1, "events": "IN", "revents": "0"}]), ("vmsplice", "uiov", None)])
def test_a_blocked_call_has_no_results(sonde, workload, scratch, flags, call, name, shown):
    sonde.run("syscalls", "--format", "json", "-o", "out", "-e", call, *flags, "--",
              "timeout", "-s", "KILL", "--foreground", "0.7", workload("unwritten"), call)
    events = map(json.loads, (scratch / "out").read_text().splitlines())
    assert [event["fields"].get(name) for event in events if "fields" in event] == [shown]
