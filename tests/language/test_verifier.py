"""Whatever the type checker accepts, the kernel's verifier accepts."""

import random

import pytest

from harness import scripts

SOURCE = """
    struct node { struct node *next; const char *name; char tag[6]; short list[3]; unsigned bit:3;
                  struct { long wide; const char *note; } inner; };
    struct pair { long left; const char *right; };
    struct node root = { &root, "root" };
    long site(struct node *node, const char *text, int number, struct pair pair) { return number; }
    int main(void) { site(&root, "text", 3, (struct pair){ 1, "right" }); }"""

# Each target's integers, strings and other values.
TARGETS = {
    "{app}:site": (["number", "node->bit", "node->list[number]", "pair.left", "root.inner.wide",
                    "ctx->sp"], ["text", "node->next->name", "node->tag", "pair.right"],
                   ["*node", "pair", "node->list", "root.inner"]),
    "t:sched:sched_process_exec": (["args->pid", "old_pid", "args->filename[pid & 1]"],
                                   ["args->filename"], ["&args->pid"]),
    "sys:openat": (["dfd", "flags", "arg5", "*filename"], ["filename"], ["flags"]),
    "vfs_read": (["count", "*pos", "file->f_mode"], ["buf", "path(file)"], ["file->f_path"]),
}
INTEGERS = ["$pid", "$uid", "$cpu", "$task->flags", "7", "-1", "0x8000000000000000", "1KiB"]
STRINGS = ["$comm", "path($task->mm->exe_file)", "$task->parent->comm"]


class Writer:
    def __init__(self, rng, target, is_return):
        self.rng = rng
        integers, strings, self.others = TARGETS[target]
        self.integers = integers * 2 + INTEGERS + ["retval", "$latency"] * is_return
        self.strings = strings * 2 + STRINGS

    def integer(self, depth=2):
        rng = self.rng
        if not depth:
            return rng.choice(self.integers)
        a, b, c = (self.integer(rng.randrange(depth)) for _ in range(3))
        operator = rng.choice("+ - * / % & ^ << >> < == && ||".split())
        return rng.choice([f"({a} {operator} {b})", f"({a} {operator} {b})", f"({a} ? {b} : {c})",
                           f"!{a}", f"(s8){a}", f"*(u16 *){a}", f"ntohl({a})",
                           f'({self.string()} {rng.choice(["==", "~", "!="])} "*t?x")',
                           f'STRCMP("te", {self.string()})'])

    def string(self):
        return self.rng.choice(self.strings + [f'({self.integer(0)} ? "yes" : "")'])

    def value(self):
        return self.rng.choice([self.integer(), self.integer(), self.string(),
                                self.rng.choice(self.others), f"ntop({self.integer(0)})",
                                f"buf((char *){self.integer(0)}, {self.integer(1)})"])

    def action(self):
        values = ", ".join(self.value() for _ in range(self.rng.randint(1, 3)))
        aggregate = ", ".join(form.format(self.integer()) for form in self.rng.sample(
            ["sum({})", "min({})", "hist({})", "p99({})", "stats({})", "hist({}, 3)",
             "lhist({}, -5, 90, 7)"], self.rng.randint(1, 2)))
        return self.rng.choice(["", values, values, "count()", aggregate, f"count() by {values}",
                                f"{aggregate} by {values}, $kstack"])


@pytest.mark.parametrize("flags", [["-Z", "1"], ["-K", "-U", "-Z", "4000"]], ids=["plain", "large"])
def test_accepted_probes_load_and_run(sonde, program, flags):
    rng, app = random.Random(len(flags)), program(SOURCE)
    probes = []
    for target in [target for target in TARGETS if sonde.machine.is_vm or target != "vfs_read"] * 3:
        is_return = not target.startswith("t:") and rng.random() < 0.4
        writer = Writer(rng, target, is_return)
        start = "r:" + ":" * (":" not in target) if is_return else ""
        probes.append(f"{start}{target.format(app=app)} ({writer.integer()}) {writer.action()}")

    # The checker refuses some, such as a constant shift that is too far, and shows which.
    for _ in range(len(probes) // 2):
        done = sonde.run("trace", *flags, "--format", "json", *probes, "--", app)
        if not done.returncode:
            return
        assert "verifier" not in done.stderr and "^" in done.stderr
        shown = done.stderr.splitlines()[-2].strip()
        probes.remove(next(probe for probe in probes if shown in probe))
    pytest.fail("the checker refused half of the probes")


# What each kind of probe offers a script: integers, and strings.
SCRIPT_TARGETS = {
    "uprobe:{app}:site": (["arg0", "args.number", "args.node->list[arg2 & 1]", "args.pair.left",
                           "*(int32 *)arg2"], ["str(arg1)", "args.node->tag"]),
    "uretprobe:{app}:site": (["retval", "arg2", "args.node->bit"], ["str(args.text)"]),
    "tracepoint:sched:sched_process_exec": (["args.pid", "args.old_pid"], ["str(args.filename)"]),
    "kprobe:do_exit": (["arg0"], []),
    "kretprobe:begin_new_exec": (["retval", "arg0"], []),
}
SCRIPT_INTEGERS = ["pid", "cpu", "(int64)nsecs", "curtask->parent->pid", '(comm ~ "a*")']
SCRIPT_STRINGS = ["comm", "curtask->parent->comm", "str((char *)0)"]


@pytest.mark.thorough("6.12")  # its verifier lies between the other two
@pytest.mark.parametrize("seed", range(3))
def test_accepted_scripts_load_and_run(sonde, program, seed):
    rng, app = random.Random(seed), program(SOURCE)
    targets = [target for target in SCRIPT_TARGETS if sonde.machine.is_vm or target[0] != "k"]
    probes = [f"uprobe:{app}:main {{ {scripts.DECLARATIONS} }}"]
    for number in range(50):
        target = targets[number % len(targets)]
        integers, strings = SCRIPT_TARGETS[target]
        writer = scripts.Writer(
            rng, [scripts.Code(text, "") for text in integers * 2 + SCRIPT_INTEGERS],
            [scripts.Code(text, "") for text in strings * 2 + SCRIPT_STRINGS])
        text = writer.probe(target.format(app=app)).script
        probes.append(text.replace("arg0", "tid") if target.startswith("tracepoint") else text)
    done = sonde.run("script", "-e", "\n".join(probes), "--", app)
    assert done.returncode == 0 and "@ints[" in done.stdout, done.stderr


def test_the_deepest_and_the_most_branched_scripts_load(sonde, program):
    app = program(SOURCE)
    branches = "if (nsecs >> 62) { $x = $x * 3; } else { $x = $x * 2 + 1; } " * 100
    done = sonde.run("script", "-qe", f"""
        uretprobe:{app}:site {{
            @n[str(arg1)] = count();
            for ($a : 0..arg2) {{ while (!@done) {{ for ($kv : @n) {{ for ($b : 0..$a) {{
                $name = path(curtask->mm->exe_file);
                printf("%d %s %d %d\\n", $name ~ "*app", $kv.0, @n[$kv.0], retval + arg2);
                @done = 1;
            }} }} break; }} }}
        }}
        uprobe:{app}:main {{ $x = 0; for ($i : 0..2) {{ {branches} }} @x = $x; }}""", "--", app)
    assert (done.stdout, done.stderr) == ("1 text 1 6\n\n\n@done: 1\n@n[text]: 1\n@x: -1\n", "")
