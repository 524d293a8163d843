"""What the tests of probes in programs share."""

import json
import re
import subprocess


def tool(*argv):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True).stdout


def address_of(path, name):
    return int(re.search(rf"^(\w+) \w {name}$", tool("nm", path), re.M)[1], 16)


def messages(events):
    """Each event's name, and its message or else its fields, with their values as JSON."""
    def words(event):
        if "message" in event:
            return [event["message"]]
        return [f"{name}={json.dumps(value)}" for name, value in event.get("fields", {}).items()]

    return [" ".join([event["event"], *words(event)]) for event in events]


def refusal(sonde, probe, *more):
    done = sonde.run("trace", *more, probe, "--", "true", check=False)
    assert done.returncode == 1, done.stderr
    return done.stderr
