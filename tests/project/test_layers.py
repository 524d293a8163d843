"""Includes point down the pipeline, in the order in which meson.build lists the folders."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LISTED = re.search(r"foreach stage : \[(.*?)\]", (ROOT / "meson.build").read_text(), re.S)[1]
LAYERS = [*re.findall(r"'(.*?)'", LISTED), "api"]
# Whatever can show or save an event must work for every source, live or read back.
SINKS = ["output", "recording", "stages"]
LIVE = ["tracer", "loader"]


def layer_of(path):
    return max((layer for layer in LAYERS if path.startswith(layer + "/")), key=len)


def includes():
    for file in (ROOT / "src").rglob("*.[ch]"):
        name = str(file.relative_to(ROOT / "src"))
        for included in re.findall(r'^#include "(.*/.*)"', file.read_text(), re.M):
            yield name, included


def test_no_file_includes_from_a_later_folder():
    pairs = list(includes())
    assert len(pairs) > 500
    assert [(name, included) for name, included in pairs
            if LAYERS.index(layer_of(included)) > LAYERS.index(layer_of(name))] == []


def test_no_sink_knows_the_tracer():
    assert [(name, included) for name, included in includes()
            if layer_of(name) in SINKS and layer_of(included) in LIVE] == []
