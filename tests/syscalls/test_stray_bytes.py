"""JSON stays strict, and its key "bytes" gives back whatever is not UTF-8."""

import json
import os
import platform
import random
from functools import reduce
from operator import getitem
from urllib.parse import unquote_to_bytes

import pytest

pytestmark = pytest.mark.host

PIECES = [b"\xff", b"\\", b"xff", b"udcff", b"n", b"\n", b"\xc3", b"\xa9", b"\xed\xb3\xbf", b'"',
          b"\xe2\x80\xae", b"\xf0\x9f\x98\x80", b";", b":", b"\x1b", b"%", b"%ff", b"+"]
CHANCE = random.Random(1)
TEXTS = sorted({b"".join(CHANCE.choices(PIECES, k=3)) for _ in range(200)}
               | {b"\xff", b"\\xff", b"\\udcff", b"\n", b"\\n"})


@pytest.fixture(scope="module")
def app(program):
    literals = ", ".join('"' + "".join(f"\\{byte:03o}" for byte in text) + '"' for text in TEXTS)
    return program("""#include <sys/prctl.h>
        void show(const char *text) {}
        int main(void) {
            const char *texts[] = { %s };
            for (unsigned i = 0; i < sizeof(texts) / sizeof(*texts); i++)
                prctl(PR_SET_NAME, texts[i]), show(texts[i]);
        }""" % literals)


def written(sonde, scratch, app, action, form):
    sonde.run("trace", "--format", form, "-o", scratch / "out", f"{app}:show {action}", "--", app,
              check=True)
    return (scratch / "out").read_bytes().decode("utf-8")


def exact(event, *path):
    """What the manual tells a reader to do: look in "bytes" first."""
    try:
        return unquote_to_bytes(reduce(getitem, path, event["bytes"]))
    except KeyError:
        return reduce(getitem, path, event).encode()


def as_string(text):
    return text.decode(errors="backslashreplace")


def is_stray(text):
    return as_string(text).encode() != text


def test_json_gives_the_bytes_back(sonde, machine, scratch, app):
    lines = written(sonde, scratch, app, '"%s", text', "json").splitlines()
    *events, _ = map(json.loads, lines)
    for path in (["fields", "text"], ["message"], ["comm"]):
        assert [exact(event, *path) for event in events] == TEXTS
        assert [reduce(getitem, path, event) for event in events] == list(map(as_string, TEXTS))
    assert ["bytes" in event for event in events] == list(map(is_stray, TEXTS))
    distinct = "map([.fields, .bytes]) | unique | length"
    assert machine.run(["jq", "-s", distinct, scratch / "out"]).stdout == f"{len(TEXTS) + 1}\n"


def test_only_the_parts_that_need_it_come_again(sonde, program):
    app = program(r"""#include <fcntl.h>
        #include <stdio.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        int main(void) {
            close(creat("100%\xff", 0600));
            rename("100%\xff", "100%");
            prctl(PR_SET_NAME, "n\xfe");
            getppid();
            getppid();
        }""")
    events = sonde.syscalls("-S", "-y", "-e", "close,rename*,getppid", run=app)
    *_, close, rename, first, second = [event for event in events if "fields" in event]
    assert list(close["bytes"]) == ["paths"] and exact(close, "paths", "fd").endswith(b"/100%\xff")
    assert rename["bytes"] == {"fields": {"oldname": "100%25%ff"}}
    assert first["bytes"] == second["bytes"] == {"comm": "n%fe"}
    (row,) = [event for event in events if event.get("syscall") == "getppid"]
    assert (row["comm"], row["bytes"]) == ("n\\xfe", {"comm": "n%fe"})


def test_stacks_and_symbols_give_the_bytes_back(sonde, machine, scratch, app):
    copy = scratch / os.fsdecode(b"a\xff")
    machine.run(["cp", app, copy])
    ip = "ip" if platform.machine() == "x86_64" else "pc"
    event = sonde.trace("-U", f'{copy}:show "%U", ctx->{ip}', run=[copy])[0]
    assert exact(event, "ustack", 0, "module") == os.fsencode(copy)
    assert exact(event, "message").endswith(b" [a\xff]")


def test_keys_of_aggregates_give_the_bytes_back(sonde, app):
    rows = sonde.trace(f"{app}:show count() by text", run=app)
    assert sorted(exact(row, "keys", "text") for row in rows) == TEXTS


def test_a_recording_gives_the_bytes_back(sonde, app):
    sonde.run("record", "-o", "run", f"{app}:show text", "--", app, check=True)
    assert [(exact(event, "comm"), exact(event, "fields", "text"))
            for event in sonde.json("report", "run")] == list(zip(TEXTS, TEXTS))


def test_perfetto_has_no_surrogates(sonde, scratch, app):
    events = json.loads(written(sonde, scratch, app, "text", "perfetto"))["traceEvents"]
    assert [event["args"]["text"] for event in events if event["ph"] == "i"] == list(
        map(as_string, TEXTS))
