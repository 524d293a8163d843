"""A newcomer's mistake gets a message that names its cause."""

import shutil

import pytest

from harness.probing import messages, refusal

pytestmark = pytest.mark.host

IDS = "the thread's id is $pid and the process's is $tgid"
MISTAKES = {
    "APP:pick frob(1, 2, 3, 4)": "there is no function 'frob'",
    "APP:pick $tid": IDS,
    "APP:pick pid": IDS,
    "APP:pick execname": "$comm",
    "APP:pick nsecs": "$latency",
    "APP:pick arg0": "the first is arg1",
    "APP:pick args->n": "only a tracepoint has args",
    'APP:pick printf("%d", n)': "the format and its values bare",
    'APP:pick { printf("%d", n); }': "sonde script",
    "APP:pick @[n] = count()": "sonde script",
    "APP:pick /n > 1/": "a predicate stands in parentheses",
    "APP:pick if (n > 1)": "a predicate stands in parentheses",
    "APP:pick (n > 1 and n < 3)": "&&",
    "APP:pick:return": "starts with r:",
    "APP:pick%return": "starts with r:",
    "ur:APP:pick": "r:LIBRARY:FUNCTION",
    "APP:app.c:1": "APP:app.c@1",
    "APP": "a command to run goes after --",
    "BEGIN": "sonde script",
    "interval:s:1": "--interval",
    "r:getaddrinfo": "write r:libc.so.6:getaddrinfo",
    "c::getaddrinfo": "one colon",
    "sys:sys_enter_openat": "did you mean 'openat'",
    "sleep:nosuch": f"{shutil.which('sleep')} has no function 'nosuch'",
}


@pytest.mark.parametrize("probe", MISTAKES)
def test_a_mistake_is_named(sonde, program, probe):
    app = str(program("void pick(int n) {} int main(void) {}"))
    assert MISTAKES[probe].replace("APP", app) in refusal(sonde, probe.replace("APP", app))


def test_a_go_method_needs_no_quotes(sonde, program):
    app = program("""package main
        type Server struct{ port int }
        //go:noinline
        func (s *Server) Run(n int) int { return s.port + n }
        type Stack[T any] struct{ items []T }
        //go:noinline
        func (s *Stack[T]) Push(item T) { s.items = append(s.items, item) }
        //go:noinline
        func Twice[T int | uint8](n T) T { return n + n }
        func main() {
            (&Server{80}).Run(1)
            new(Stack[int]).Push(1)
            new(Stack[string]).Push("a")
            Twice(2)
            Twice(uint8(3))
        }""", language="go")
    run = f"{app}:main.(*Server).Run"
    events = sonde.trace(run, f"{run} (n == 1) s.port",
                         f'{run}(void *s, long m) (m == 1) "m=%d", m',
                         f'r:{run} "got %d", retval', f'{app}:main.(*Server).R* "glob"', run=app)
    assert sorted(message.split(" ", 1)[1:] for message in messages(events)) == [
        [], ["glob"], ["got 81"], ["m=1"], ["s.port=80"]]
    for name in "main.(*Stack).Push", "main.(*Stack[...]).Push", "main.Twice", "main.Twice[...]":
        events = sonde.trace(f"{app}:{name}", run=app)
        assert len(events) == 2
    assert len(sonde.trace(f"{app}:{events[0]['event']} n", run=app)) == 1


def test_a_report_suggests_an_event_that_was_recorded(sonde, program):
    app = program("void pick(void) {} int main(void) { pick(); }")
    sonde.run("record", "-o", "trace", f"{app}:pick", "--", app)
    done = sonde.run("report", "trace", "-e", "pik", check=False)
    assert "no such event was recorded: 'pik'; did you mean 'pick'?" in done.stderr
