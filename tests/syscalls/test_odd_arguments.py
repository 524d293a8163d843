"""An argument never takes the names, the size or the type of another, live or in a recording."""

import platform

import pytest

ABIS = ["native", "-m32"] if platform.machine() == "x86_64" else ["native"]


@pytest.fixture(scope="module", params=ABIS)
def app(request, workload):
    return workload("odd", request.param.replace("native", ""))


@pytest.fixture(scope="module")
def scenes(sonde, app, scenes_of):
    return scenes_of(sonde.syscalls(run=app))


def column(scene, *names):
    assert len(scene) == len(names)
    return [event["fields"].get(name, "absent") for event, name in zip(scene, names)]


def test_each_call_has_its_own_names(scenes):
    assert column(scenes["names"], "cmd", "cmd", "shmflg", "msgflg", "flags", "flags", "flags",
                  "policy", "flags", "how", "arg", "user") == [
        "SHM_LOCK", "MSG_STAT", "SHM_HUGETLB", "NOWAIT|MSG_NOERROR", "MGC_VAL|RDONLY",
        "SYMLINK_FOLLOW|0x6000", "0x800", "0x101", "NEWNET|0x11",
        {"flags": "RDONLY|0x100000000", "mode": f"0{1 << 33:o}", "resolve": "0"}, 0x10001,
        3000000000]
    assert scenes["names"][-1]["fields"]["group"] == -1


def test_a_count_has_its_own_width_and_sign(scenes):
    assert column(scenes["sizes"], "value", "buf", "uservaddr", "user_mask_ptr") == [
        "absent", "stale".ljust(32, "\0"), None, "\3"]
    assert scenes["sizes"][0]["ret"] == 5
    assert scenes["sizes"][1]["cut"] == ["buf"]


def test_only_numbers_are_shown_as_numbers(scenes):
    assert [event["fields"]["optval"] for event in scenes["options"]] == [
        [16], {"imr_multiaddr": "224.0.0.3", "imr_address": "127.0.0.1"}, "127.0.0.1", "abcd",
        [3000000000], "abcdefgh", "ab"]
    assert [event["fields"]["msg"]["msg_control"][0]["cmsg_data"]
            for event in scenes["controls"]] == [
        {"pid": 1, "uid": 3000000000, "gid": 2},
        {"ipi_ifindex": 1, "ipi_spec_dst": "127.0.0.2", "ipi_addr": "0.0.0.0"}, [16], "a label"]


def test_what_the_call_wrote_is_not_taken_for_its_input(scenes):
    assert column(scenes["overwritten"], "tsp", "nset") == [None, None]


@pytest.mark.host
def test_a_recording_shows_the_same(sonde, app, scenes, scenes_of, machine):
    sonde.run("record", "-o", "run", "sys:*", "--", app, check=True)
    replayed = scenes_of(sonde.json("report", "run"))
    for name in ("options", "controls"):
        assert ([event["fields"] for event in replayed[name]]
                == [event["fields"] for event in scenes[name]])
    assert replayed["names"][-1]["fields"] == scenes["names"][-1]["fields"]
    assert "msg_control" in machine.run(["babeltrace2", "./run"]).stdout
