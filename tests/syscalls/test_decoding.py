"""Each kind of argument, from a 64-bit and from a 32-bit program."""

import platform
from unittest.mock import ANY

import pytest

X86 = platform.machine() == "x86_64"


@pytest.fixture(scope="module", params=["native", "-m32"] if X86 else ["native"])
def scenes(request, sonde, workload, scenes_of):
    app = workload("decoding", request.param.replace("native", ""))
    return scenes_of(sonde.syscalls(run=app))


def calls(scene):
    """Those of the scene's first thread, under the 64-bit names."""
    return [(event["event"].replace("fstatat64", "newfstatat"), event["fields"],
             event.get("error", event.get("ret")))
            for event in scene if "fields" in event and event["tid"] == scene[0]["tid"]]


def vectors(*pairs):
    return [{"iov_base": data, "iov_len": size} for data, size in pairs]


def test_files(scenes):
    stat = {"st_mode": "0100640", "st_mode_name": "IFREG|0640", "st_size": 45, "st_ino": ANY,
            "st_uid": 0, "st_gid": 0, "st_nlink": 1, "st_blksize": ANY, "st_blocks": ANY,
            "st_dev": ANY, "st_rdev": "0:0"}
    stat |= {f"st_{kind}time{part}": ANY for kind in "amc" for part in ("", "_nsec")}
    seen = calls(scenes["files"])
    assert seen[:-1] == [
        ("openat", {"dfd": "CWD", "filename": "file", "flags": "RDWR|CREAT|0x40000000",
                    "mode": "0640"}, 3),
        ("openat", {"dfd": "CWD", "filename": "missing", "flags": "RDONLY|CLOEXEC"}, "ENOENT"),
        ("openat2", {"dfd": "CWD", "filename": "missing", "usize": 24,
                     "how": {"flags": "WRONLY", "mode": "0", "resolve": "BENEATH"}}, "ENOENT"),
        ("writev", {"fd": 3, "vec": vectors(("ab", 2), ("cde", 3)), "vlen": 2}, 5),
        ("lseek", {"fd": 3, "offset": 1, "whence": "SET"}, 1),
        ("readv", {"fd": 3, "vec": vectors(("b", 1), ("cde", 9)), "vlen": 2}, 4),
        ("write", {"fd": 3, "buf": "01234567890123456789012345678901", "count": 40}, 40),
        ("read", {"fd": 99, "count": 10}, "EBADF"),
        ("newfstatat", {"dfd": "CWD", "filename": "file", "statbuf": stat,
                        "flag": "SYMLINK_NOFOLLOW"}, 0),
        ("statx", {"dfd": 3, "filename": "", "flags": "EMPTY_PATH", "mask": "SIZE",
                   "buffer": ANY}, 0),
        ("fcntl", {"fd": 3, "cmd": "SETFD", "arg": "CLOEXEC"}, 0),
        ("fcntl", {"fd": 3, "cmd": "GETFD"}, 1),
        ("ioctl", {"fd": 3, "cmd": "FIONREAD", "arg": 0}, 0),
        ("ioctl", {"fd": 3, "cmd": "0x1234abcd", "arg": "0x10"}, "ENOTTY"),
        ("faccessat", {"dfd": "CWD", "filename": "file", "mode": "R_OK|W_OK"}, 0),
        ("getcwd", {"buf": "/tmp", "size": 256}, 5),
    ]
    stat, statx = seen[8][1]["statbuf"], seen[9][1]["buffer"]
    for name in ("mode", "size", "ino", "uid", "gid", "nlink", "blksize", "blocks"):
        assert statx["stx_" + name] == stat["st_" + name]
    assert [event["event"] for event in scenes["files"] if "cut" in event] == ["write"]


def test_waiting(scenes):
    event = {"events": "OUT|ET", "data": "0x1122334455"}
    pipe, _, poll, select, _, control, epoll, wait, wake = calls(scenes["waiting"])[:9]
    assert pipe == ("pipe2", {"fildes": [3, 4], "flags": "CLOEXEC"}, 0)
    assert poll[1]["ufds"] == [{"fd": 3, "events": "IN", "revents": "0"},
                               {"fd": 4, "events": "OUT", "revents": "OUT"}]
    assert [select[1][name] for name in ("inp", "inp_ready", "outp", "outp_ready", "exp")] == [
        [3], [], [4, 70], [4, 70], None]
    assert control[1] == {"epfd": 5, "op": "ADD", "fd": 4, "event": event}
    assert epoll[1]["events"] == [event | {"events": "OUT"}]
    assert wait == ("futex", {"uaddr": ANY, "op": "WAIT|PRIVATE_FLAG", "val": 1,
                              "utime": {"tv_sec": 0, "tv_nsec": 5000}}, "ETIMEDOUT")
    assert wake == ("futex", {"uaddr": ANY, "op": "WAKE", "val": 3}, 0)


def test_sockets(scenes):
    (pair, bind, name, inet, inet6, netlink, option, send, receive, send_many, receive_many,
     truncated) = (fields for _, fields, _ in calls(scenes["sockets"]))
    abstract = {"family": "UNIX", "abstract": "@sonde"}
    rights = {"cmsg_level": "SOCKET", "cmsg_type": 1, "cmsg_type_name": "SCM_RIGHTS",
              "cmsg_len": ANY}
    sizes = {"msg_iovlen": 1, "msg_controllen": ANY, "msg_flags": "0"}
    assert pair == {"family": "UNIX", "type": "DGRAM|CLOEXEC", "protocol": 0, "usockvec": [3, 4]}
    assert bind["umyaddr"] == abstract
    assert name == {"fd": 3, "usockaddr": abstract | {"abstract": "@so"}, "usockaddr_len": 8}
    assert inet["uservaddr"] == {"family": "INET", "addr": "127.0.0.1", "port": 8080}
    assert inet6["uservaddr"] == {"family": "INET6", "addr": "::1", "port": 443}
    assert netlink["uservaddr"] == {"family": "NETLINK", "pid": 7, "groups": "0x1"}
    assert option == {"fd": 3, "level": "SOCKET", "optname": "REUSEADDR", "optval": [1],
                      "optlen": 4}
    assert send["msg"] == {"msg_name": None, "msg_iov": vectors(("hello", 5)),
                           "msg_control": [rights | {"cmsg_data": [2]}], "msg_namelen": 0} | sizes
    assert receive["msg"] == {"msg_name": abstract, "msg_iov": vectors(("hello", 64)),
                              "msg_control": [rights | {"cmsg_data": [5]}], "msg_namelen": 8,
                              "msg_nameroom": ANY} | sizes
    assert [message["msg_iov"] for message in send_many["mmsg"]] == [vectors(("hello", 5))] * 2
    assert [message["msg_iov"] for message in receive_many["mmsg"]] == [vectors(("hello", 64))]
    assert truncated["ubuf"] == "he"


def test_processes(scenes):
    mask, action, limit, name, protect, advise, clone, wait = (
        fields for _, fields, _ in calls(scenes["processes"]))
    assert mask == {"how": "BLOCK", "nset": "[SIGINT SIGUSR1]", "oset": None, "sigsetsize": 8}
    assert (action["sig"], action["act"]["sa_handler"], action["act"]["sa_mask"]) == (
        "SIGUSR2", "SIG_IGN", "[SIGHUP]")
    assert "RESTART" in action["act"]["sa_flags"].split("|")
    assert (limit["resource"], limit["new_rlim"]) == (
        "CORE", {"rlim_cur": 0, "rlim_max": "INFINITY"})
    assert name == {"option": "SET_NAME", "arg2": "renamed"}
    assert (protect["prot"], advise["behavior"]) == ("NONE", "DONTNEED")
    assert (clone["uargs"]["flags"], clone["uargs"]["exit_signal"]) == ("FS", "SIGCHLD")
    assert wait["stat_addr"] == "exited with 3"
    child = [event for event in scenes["processes"]
             if event["tid"] != scenes["processes"][0]["tid"]]
    assert [(event["event"], event.get("fields"), "ret" in event) for event in child] == [
        ("exit", {"error_code": 3}, False), ("task_exit", None, False)]
