"""The structs of io_uring, aio, System V, BPF, perf events and other calls with their own."""

import platform

import pytest

pytestmark = pytest.mark.host

ABIS = ["native", "-m32"] if platform.machine() == "x86_64" else ["native"]


@pytest.fixture(scope="module", params=ABIS)
def scenes(request, sonde, workload, scenes_of):
    return scenes_of(sonde.syscalls(run=workload("rare", request.param.replace("native", ""))))


def fields(scene, name):
    return [event["fields"] for event in scene if event["event"] == name]


def has(value, **members):
    return {name: value.get(name) for name in members} == members


@pytest.mark.parametrize("name", ["ring", "wide ring"])
def test_submissions_are_shown_in_the_order_of_the_queue(scenes, name):
    (setup,) = fields(scenes[name], "io_uring_setup")
    assert has(setup["params"], sq_entries=4, cq_entries=8)
    first, second, no_ring = fields(scenes[name], "io_uring_enter")
    assert first["submitted"] == second["submitted"]
    opening, reading, nothing = first["submitted"]
    assert has(opening, opcode="OPENAT", path="/absent", open_flags="RDONLY", user_data="0x3")
    assert has(reading, opcode="READ", fd=99, len=5, user_data="0x2")
    assert has(nothing, opcode="NOP", user_data="0x1")
    assert "submitted" not in no_ring


def test_system_v_messages_and_status(scenes):
    sent, queue, received, memory, semaphores = (
        fields(scenes["messages"], name)[0]
        for name in ("msgsnd", "msgctl", "msgrcv", "shmctl", "semctl"))
    assert sent["msgp"] == received["msgp"] == {"mtype": 7, "mtext": "hello"}
    assert has(queue["buf"], msg_qnum=1, msg_lrpid=0, msg_rtime=0)
    assert queue["buf"]["msg_lspid"] == memory["buf"]["shm_cpid"] > 0
    assert has(memory["buf"], shm_segsz=5000, shm_nattch=0)
    assert has(semaphores["arg"], sem_nsems=3, sem_otime=0)
    assert abs(semaphores["arg"]["sem_ctime"] - memory["buf"]["shm_ctime"]) < 1000


def test_bpf_and_perf_events(scenes):
    bpf, perf, common = (event["fields"] for event in scenes["tracing"])
    assert common["uattr"] == bpf["uattr"] and "uattr_common" not in bpf
    assert has(common, cmd="MAP_CREATE|BPF_COMMON_ATTRS", size_common=24)
    assert has(common["uattr_common"], log_level=2)
    assert has(bpf["uattr"], map_type="ARRAY", key_size=4, value_size=8, map_name="pair")
    assert has(perf["attr_uptr"], type="SOFTWARE", config="DUMMY", disabled=1, precise_ip=2,
               exclude_kernel=1, inherit=None)
    assert has(perf, flags="0x8", flags_name="FD_CLOEXEC")


def test_aio_blocks_and_events(scenes):
    (block,) = fields(scenes["aio"], "io_submit")[0]["iocbpp"]
    (event,) = fields(scenes["aio"], "io_getevents")[0]["events"]
    assert has(block, aio_data="0x9", aio_lio_opcode="PWRITE", aio_buf="abc")
    assert has(event, data="0x9", res=3)


def test_lengths_follow_the_call(scenes):
    _, pages, timer, scheduling, rules = (event["fields"] for event in scenes["others"])
    assert pages["vec"] == [1, 0] or platform.machine() != "x86_64"
    assert has(timer["timer_event_spec"], sigev_signo="SIGUSR1", sigev_notify="SIGNAL")
    assert has(scheduling["uattr"], size=56, sched_period=0)
    assert rules["attr"] == {"handled_access_fs": "EXECUTE"}


def test_the_multiplexed_calls_of_i386(scenes):
    if "multiplexed" not in scenes:
        pytest.skip("only i386 has them")
    connect, send = (event["fields"] for event in scenes["multiplexed"])
    assert has(connect, call="CONNECT", fd=-1, addrlen=16)
    assert connect["uservaddr"]["addr"] == "127.0.0.1"
    assert send["ptr"] == {"mtype": 7, "mtext": "hello"}
