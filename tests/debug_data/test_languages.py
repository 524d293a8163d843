"""What C++, Go and the optimiser mean by a name is what sonde shows."""

import pytest

from harness.probing import messages, refusal

pytestmark = pytest.mark.host

UNROLLED = """volatile long sink;
    static inline void step(int n) { sink += n; }
    __attribute__((noinline)) void fixed(void) { for (int i = 0; i < 4; i++) step(i + 20); }
    __attribute__((noinline)) void varied(int n) { for (int i = 0; i < n; i++) step(i); }
    int main(int one, char **words) { fixed(), varied(one + 10); }"""


def test_each_pass_of_an_unrolled_inlined_copy_fires(sonde, program):
    app = program(UNROLLED, "-O2 -funroll-loops")
    for place in "step", "app.c@2":
        values = [event["fields"]["n"] for event in sonde.trace(f"{app}:{place} n", run=app)]
        assert len(values) == 15 and values[:4] == [20, 21, 22, 23]


def test_passes_that_clang_does_not_mark_are_owned_up_to(sonde, program):
    app = program(UNROLLED, "-O2", compiler="clang")
    assert "some calls may be missed" in sonde.run("trace", f"{app}:step", "--", app).stderr


def test_only_a_null_member_prints_as_null(sonde, program, scratch):
    app = program("""
        struct texts { char *none, *wild; };
        struct mixed { double real; long whole; };
        void show(struct texts *texts, struct mixed mixed) {}
        int main(void) { show(&(struct texts){ 0, (char *)8 }, (struct mixed){ 1.5, 6 }); }""")
    probe = f"{app}:show *texts, mixed"
    line = "*texts={none: NULL, wild: <fault>} mixed={real: <fault>, whole: 6}"
    assert line in sonde.run("trace", probe, "--", app).stdout
    sonde.run("record", "-o", scratch / "trace", probe, "--", app)
    assert line in sonde.run("report", scratch / "trace").stdout


def test_names_mean_what_they_do_in_cpp(sonde, program):
    app = program("""
        int size = 99;
        namespace disk { int limit = 1; }
        namespace net {
        int limit = 2;
        enum class State { idle, busy };
        struct Socket {
            int size = 5;
            int &peer;
            void send(const Socket &other, int &count, State state) {}
        };
        }
        int main() {
            int count = 9;
            net::Socket socket{ 5, count };
            socket.send({ 6, count }, count, net::State::busy);
        }""", language="c++")
    events = sonde.trace(f"{app}:net::Socket::send (count == 9 && state == State::busy) size, "
                         "other.size, other.peer, count + 1, disk::limit, net::limit", run=app)
    assert [list(event["fields"].values()) for event in events] == [[5, 6, 9, 10, 1, 2]]


def test_classes_that_cannot_be_copied_travel_by_address(sonde, program):
    classes = {"deleted": "deleted(const deleted &) = delete;",
               "atomic": "std::atomic<int> count;",
               "assigned": "assigned &operator=(assigned &&) = default;",
               "moved": "moved(const moved &) = delete; moved(moved &&) = default;",
               "aliased": "using same = const aliased &; aliased(same other) {}"}
    source = "#include <atomic>\n" + "".join(f"""
        struct {name} {{ int v; {name}(int v) : v(v) {{}} {members} }};
        {name} pass_{name}(long first, {name} object, long last) {{ return 0; }}
        """ for name, members in classes.items())
    calls = "".join(f"pass_{name}(1, 2, 3);" for name in classes)
    app = program(f"{source} int main() {{ {calls} }}", "-std=c++17", language="c++")
    events = sonde.trace(*(f"{app}:pass_{name} first, object.v, last" for name in classes), run=app)
    assert [list(event["fields"].values()) for event in events] == [[1, 2, 3]] * len(classes)


def test_a_name_that_cpp_would_call_ambiguous_is_refused(sonde, program):
    app = program("""
        struct Left { int id, own; }; struct Right { int id; }; struct Both : Left, Right {};
        enum class Light { red = 1 }; enum class Wine { red = 2 };
        void use(Both *both, Light light, Wine wine) {}
        int main() { Both both{}; use(&both, Light::red, Wine::red); }""", language="c++")
    assert not sonde.trace(f"{app}:use both->own, Wine::red", run=app).stderr
    assert "base classes have a member 'id'" in refusal(sonde, f"{app}:use both->id")
    assert "'red' has several" in refusal(sonde, f"{app}:use red")


def test_a_dot_follows_a_pointer_of_go(sonde, program):
    app = program("""package main
        type Job struct{ Id int }
        //go:noinline
        func run(job *Job) int { return job.Id }
        func main() { run(&Job{4}) }""", language="go")
    assert messages(sonde.trace(f"{app}:main.run job.Id", run=app)) == ["main.run job.Id=4"]
