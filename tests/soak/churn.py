"""Twenty minutes of tracing the whole system under fork, exec and thread churn."""

import json
import re
import time

import pytest

SECONDS = 20 * 60

CHURN = r"""
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>
    void *mark(void *unused) { for (int i = 0; i < 10; i++) chroot("/no/such/mark"); return 0; }
    int main(int argc, char **argv) {
        long made = 0;

        if (argc == 1)
            return mark(0), 0;
        for (time_t end = time(0) + atoi(argv[1]); time(0) < end; made += 40) {
            pthread_t threads[2];

            if (!fork())
                mark(0), execl(argv[0], argv[0], NULL);
            for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, mark, 0);
            for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
            wait(NULL);
        }
        printf("%ld", made);
    }"""


@pytest.mark.vm("6.12")
@pytest.mark.timeout(SECONDS * 2)
def test_memory_is_flat_and_every_event_is_accounted_for(sonde, machine, program):
    runs = {"stacks": ["trace", "-U", "r:sys:chroot filename, retval"],
            "calls": ["syscalls", "-y", "-e", "chroot"]}
    tracers, readers = {}, {}
    for name, words in runs.items():
        machine.run(["mkfifo", f"/run/{name}"])
        readers[name] = machine.spawn(
            ["awk", '/"event":"chroot"/ { n++ } { last = $0 } END { print n; print last }',
             f"/run/{name}"])
        tracers[name] = sonde.spawn(*words, "--format", "json", "-o", f"/run/{name}")
        sonde.wait_until_attached(tracers[name])

    churn = machine.spawn([program(CHURN), str(SECONDS)])
    sizes = {name: [] for name in runs}
    for _ in range(20):
        time.sleep(SECONDS / 20)
        for name, tracer in tracers.items():
            status = machine.read(f"/proc/{tracer.pid}/status")
            sizes[name].append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
    assert churn.wait() == 0

    for name, tracer in tracers.items():
        tracer.signal(2)
        assert tracer.wait() == 0 and readers[name].wait() == 0
        delivered, summary = readers[name].stdout.splitlines()
        lost = json.loads(summary)["summary"]["lost"]
        print(f"{name}: made {churn.stdout}, delivered {delivered}, lost {lost}, KiB {sizes[name]}")
        assert int(delivered) + lost == int(churn.stdout)
        assert max(sizes[name][10:]) <= max(sizes[name][:10]) + 512
