"""Any bytes can be recovered from every output."""

import codecs
import json
import os
import random

import pytest

pytestmark = pytest.mark.host

PIECES = [b"\xff", b"\\", b"xff", b"udcff", b"n", b"\n", b"\xc3", b"\xa9", b"\xed\xb3\xbf", b'"',
          b"\xe2\x80\xae", b"\xf0\x9f\x98\x80", b";", b":", b"\x1b"]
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


def test_json_gives_the_bytes_back(sonde, machine, scratch, app):
    *events, _ = map(json.loads, written(sonde, scratch, app, '"%s", text', "json").splitlines())
    for part in (lambda e: e["fields"]["text"], lambda e: e["message"], lambda e: e["comm"]):
        assert [os.fsencode(part(event)) for event in events] == TEXTS
    assert machine.run(["jq", "-s", "length", scratch / "out"]).stdout == f"{len(TEXTS) + 1}\n"


def test_keys_of_aggregates_give_the_bytes_back(sonde, app):
    rows = sonde.trace(f"{app}:show count() by text", run=app)
    assert sorted(os.fsencode(row["keys"]["text"]) for row in rows) == TEXTS


def test_perfetto_gives_the_bytes_back(sonde, scratch, app):
    events = json.loads(written(sonde, scratch, app, "text", "perfetto"))["traceEvents"]
    assert [os.fsencode(event["args"]["text"]) for event in events if event["ph"] == "i"] == TEXTS


def test_a_recording_gives_the_bytes_back(sonde, app):
    sonde.run("record", "-o", "run", f"{app}:show text", "--", app, check=True)
    assert [(os.fsencode(event["comm"]), os.fsencode(event["fields"]["text"]))
            for event in sonde.json("report", "run")] == list(zip(TEXTS, TEXTS))


def unescaped(text):
    return codecs.escape_decode(text.encode())[0]


def test_text_gives_the_bytes_back(sonde, scratch, app):
    lines = written(sonde, scratch, app, '"<%s", text', "text").splitlines()[1:]
    assert [unescaped(line.partition("<")[2]) for line in lines] == TEXTS


def test_folded_frames_give_the_bytes_back(sonde, scratch, app):
    lines = written(sonde, scratch, app, "count() by text", "folded").splitlines()
    assert sorted(unescaped(line.split()[0].split(";")[0]) for line in lines) == TEXTS
