"""Several threads record at once, each for its own CPUs, and the recording is as whole as one's."""

import pytest
from harness.ctf import check_packets, ctf_events
from harness.tracer import Sonde

# Each thread numbers its calls, and moves on to the next CPU after every hundred. The mask lies in
# a page that has not been touched, so only the call's exit, on the new CPU, can read it. sonde is
# stopped meanwhile, and so finds every ring well filled.
HOPS = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long cpus, calls, masks;

static void *hop(void *first)
{
    for (long number = 0; number < calls; number++) {
        if (number % 100 == 0) {
            long *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, masks, 0);

            syscall(SYS_sched_setaffinity, 0, 8, page + ((long)first + number / 100) % cpus);
            munmap(page, 4096);
        }
        syscall(SYS_lseek, masks, number, SEEK_SET);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[8];

    cpus = atol(argv[1]), calls = atol(argv[2]), masks = memfd_create("masks", 0);
    for (long mask = 1; mask < 1 << cpus; mask *= 2)
        write(masks, &mask, sizeof(mask));
    kill(getppid(), SIGSTOP);
    for (long i = 0; i < cpus; i++)
        pthread_create(&threads[i], NULL, hop, (void *)i);
    for (long i = 0; i < cpus; i++)
        pthread_join(threads[i], NULL);
    kill(getppid(), SIGCONT);
}
"""


def check_hops(sonde, app, folder, cpus, calls):
    sonde.run("record", "-o", folder, "sys:lseek", "sys:sched_setaffinity", "--", app, cpus, calls)

    shown = sonde.json("report", folder)
    seeks = [call for call in shown if call["event"] == "lseek"]
    threads = {call["tid"] for call in seeks}
    assert len(threads) == cpus
    for thread in threads:
        assert [(call["fields"]["offset"], call["ret"]) for call in seeks
                if call["tid"] == thread] == [(number, number) for number in range(calls)]

    check_packets(folder)
    moves = [event for event in ctf_events(folder) if event.name.endswith("sched_setaffinity")]
    for thread in threads:
        own = [event for event in moves if event.context["tid"] == thread]
        assert len(own) == 2 * calls // 100
        assert {end.cpu for end in own[1::2]} == set(range(cpus))
        assert [entry.fields["user_mask_ptr"][0] for entry in own[::2]] == [
            1 << end.cpu for end in own[1::2]]


@pytest.mark.host
def test_calls_that_end_on_another_cpu_are_whole(sonde, program, scratch):
    check_hops(sonde, program(HOPS), scratch / "recording", cpus=2, calls=5000)


@pytest.mark.vm("6.12")
@pytest.mark.thorough
def test_eight_cpus_are_recorded_at_once(machine, boot, build, program, scratch):
    sonde = Sonde(boot(machine.name, cpus=8), build / "sonde", scratch)
    check_hops(sonde, program(HOPS), scratch / "recording", cpus=8, calls=1500)
