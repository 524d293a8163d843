"""A script lays out the structs of its preamble as gcc does."""

import random
import subprocess

import pytest

pytestmark = pytest.mark.host

INTEGERS = {"char": 8, "unsigned char": 8, "short": 16, "unsigned short": 16, "int": 32,
            "unsigned": 32, "long": 64, "unsigned long long": 64}


class Writer:
    def __init__(self, rng):
        self.rng, self.names = rng, 0
        self.records = {}  # from a type to the paths of the integers in it

    def member(self, depth):
        rng = self.rng
        self.names += 1
        name, (kind, bits) = f"m{self.names}", rng.choice(list(INTEGERS.items()))
        choice = rng.randrange(12)
        if choice < 3:
            return f"{kind} {name}:{rng.randint(1, bits)};", [name]
        if choice == 3:
            return f"{kind} :{rng.choice([0, 3])}; char {name};", [name]
        if choice == 4:
            return f"{kind} {name}[2][3];", [f"{name}[1][2]"]
        if choice == 5:
            return f"void *p{name}, (*f{name})(int); {kind} {name};", [name]
        if choice == 6:
            return f"{kind} {name} __attribute__((aligned({rng.choice([2, 16])})));", [name]
        if choice == 7 and depth:
            text, paths = self.body(depth - 1)
            return f"{rng.choice(['struct', 'union'])} {text};", paths
        if choice == 8 and self.records:
            kind, paths = rng.choice(list(self.records.items())[:4])
            return f"{kind} {name};", [f"{name}.{rng.choice(paths)}"]
        return f"{kind} {name};", [name]

    def body(self, depth):
        members = [self.member(depth) for _ in range(self.rng.randint(1, 5))]
        packed = " __attribute__((packed))" * (self.rng.random() < 0.25)
        return ("{ " + " ".join(text for text, _ in members) + " }" + packed,
                [path for _, paths in members for path in paths])

    def definition(self):
        (text, paths), tag = self.body(2), f"r{len(self.records)}"
        kind = self.rng.choice([f"struct {tag}", f"struct {tag}", f"union {tag}", f"{tag}_t"])
        self.records[kind] = paths
        return f"typedef struct {text} {kind};" if kind.endswith("_t") else f"{kind} {text};"


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.thorough)
                                          for seed in range(2, 20))])
def test_sizes_and_members_are_those_of_gcc(sonde, program, seed):
    writer = Writer(random.Random(seed))
    definitions = "\n".join(writer.definition() for _ in range(30))
    values = [value for kind, paths in writer.records.items() for value in
              [f"sizeof({kind})", *(f"(({kind} *)BYTES)->{path}" for path in paths)]]
    prints = "\n".join(f'printf("%ld\\n", (long){value});' for value in values)
    app = program(f"""
        #include <stdio.h>
        #include <stdlib.h>
        {definitions}
        void look(void *BYTES, int prints) {{ if (prints) {{ {prints} }} }}
        int main(int argc, char **argv) {{
            static unsigned char bytes[1 << 16] __attribute__((aligned(16)));
            for (size_t i = 0; i < sizeof(bytes); i++) bytes[i] = rand();
            look(bytes, argc > 1);
        }}""")
    expected = subprocess.run([app, "print"], capture_output=True, text=True, check=True).stdout
    done = sonde.run("script", "-q", "-e",
                     f"#define BYTES arg0\n{definitions}\nuprobe:{app}:look {{ {prints} }}",
                     "--", app)
    assert list(zip(values, done.stdout.split(), strict=True)) == list(
        zip(values, expected.split()))


LIBC_STRUCTS = {
    "msghdr": "msg_namelen msg_iov msg_iovlen msg_control msg_controllen msg_flags",
    "mmsghdr": "msg_len",
    "addrinfo": "ai_family ai_socktype ai_protocol ai_addrlen ai_addr ai_canonname ai_next",
    "hostent": "h_aliases h_addrtype h_length h_addr_list",
    "sigaction": "sa_handler sa_sigaction sa_mask sa_flags sa_restorer",
    "tm": "tm_min tm_hour tm_mday tm_mon tm_year tm_wday tm_yday tm_isdst tm_gmtoff tm_zone",
    "termios": "c_oflag c_cflag c_lflag c_line c_cc",
    "dirent": "d_off d_reclen d_type d_name",
    "passwd": "pw_passwd pw_uid pw_gid pw_gecos pw_dir pw_shell",
}


def test_a_header_of_libc_gives_its_structs_and_not_those_of_the_kernel(sonde, program):
    includes = "".join(f"#include <{name}.h>\n" for name in
                       "sys/socket netdb signal time termios dirent pwd time".split())
    values = [value for name, members in LIBC_STRUCTS.items() for value in
              [f"sizeof(struct {name})",
               *(f"offsetof(struct {name}, {member})" for member in members.split())]]
    prints = "\n".join(f'printf("%ld\\n", (long){value});' for value in values)
    app = program(f"""#undef _GNU_SOURCE
        #define _GNU_SOURCE
        #include <stddef.h>
        #include <stdio.h>
        {includes}
        int main(void) {{ {prints} }}""")
    expected = subprocess.run([app], capture_output=True, text=True, check=True).stdout
    done = sonde.run("script", "-qe", f"{includes} begin {{ {prints} }}")
    assert list(zip(values, done.stdout.split(), strict=True)) == list(
        zip(values, expected.split()))
