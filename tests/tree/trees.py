"""Reads the trees that `sonde tree` writes as JSON."""


def outline(call):
    """A call as text, such as "a(b c(sys:read))"."""
    name = ("sys:" if call.get("syscall") else "") + call["event"]
    return name + (f"({' '.join(map(outline, call['calls']))})" if call["calls"] else "")


def every_call(call):
    yield call
    for callee in call["calls"]:
        yield from every_call(callee)


def named(tree, name):
    return [call for call in every_call(tree) if call["event"] == name]


def check_times(call):
    """Callees lie within their caller, one after the other."""
    at = call["start_ns"]
    for callee in call["calls"]:
        assert callee["start_ns"] >= at, call
        at = callee["start_ns"] + callee["duration_ns"]
        check_times(callee)
    assert at <= call["start_ns"] + call["duration_ns"], call
