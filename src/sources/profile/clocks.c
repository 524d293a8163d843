/*
 * A cpu-clock perf event on each CPU, which needs no hardware counter. Events that are bound to
 * threads would each start a new period, and so never sample a thread that lives for less than one.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "sources/profile/source.h"

#define CHECK_INTERVAL (250 * NS_PER_MS)
#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

/* Leaves the descriptor at -1 if the CPU is offline. */
static struct sonde_error *clock_open(struct profiler *profiler, int cpu)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = profiler->period,
		.exclude_idle = 1,
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 && errno == ENODEV)
		return NULL;
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, profiler->programs[ON_CLOCK]))
		return error_kernel(errno, "cannot sample CPU %d", cpu);
	profiler->clocks.items[cpu] = (struct cpu_clock){ .fd = fd_take(&fd) };
	return NULL;
}

/* Past its limit the kernel stops a clock for a while, and tells no program of it. */
static struct sonde_error *rate_check(uint32_t hz)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(file_read(AT_FDCWD, RATE_LIMIT_PATH, 64, &text));

	unsigned long limit = strtoul(buffer_string(&text), NULL, 10);

	if (!limit || hz <= limit)
		return NULL;
	return error_new(ERROR_USAGE,
			 "this kernel takes at most %lu samples a second; ask for fewer, or raise "
			 "the sysctl kernel.perf_event_max_sample_rate",
			 limit);
}

struct sonde_error *clocks_open(struct profiler *profiler)
{
	TRY(rate_check(profiler->options.hz));
	for (int cpu = 0; cpu < (int)tracer_cpu_count(profiler->tracer); cpu++) {
		vector_push(&profiler->clocks, (struct cpu_clock){ .fd = -1 });
		TRY(clock_open(profiler, cpu));
	}
	profiler->clocks_checked_at = clock_of_events();
	return NULL;
}

/* A clock stops for good when its CPU goes offline, even if the CPU is back a moment later. */
static bool clock_runs(struct cpu_clock *clock)
{
	uint64_t before = clock->count;

	return read(clock->fd, &clock->count, sizeof(clock->count)) > 0 && clock->count != before;
}

struct sonde_error *clocks_check(struct profiler *profiler, uint64_t time)
{
	uint64_t before = profiler->clocks_checked_at;

	if (time < before + CHECK_INTERVAL)
		return NULL;
	profiler->clocks_checked_at = clock_of_events();
	for (int cpu = 0; cpu < (int)profiler->clocks.count; cpu++) {
		struct cpu_clock *clock = &profiler->clocks.items[cpu];

		if (clock->fd >= 0 && clock_runs(clock))
			continue;
		fd_close(&clock->fd);
		TRY(clock_open(profiler, cpu));
		if (clock->fd >= 0)
			tracer_gap(profiler->tracer,
				   (struct gap){ "cpu_online", .begin = before,
						 .end = clock_of_events() },
				   "CPU %d came online, and its first moments were not sampled",
				   cpu);
	}
	return NULL;
}

void clocks_close(struct profiler *profiler)
{
	vector_for_each(clock, &profiler->clocks)
		fd_close(&clock->fd);
	vector_free(&profiler->clocks);
}
