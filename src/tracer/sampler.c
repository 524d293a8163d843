/* Runs a program from a perf event on each CPU, and follows CPUs as they come online. */
#include "tracer/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "linux/cpu_hotplug.h"
#include "tracer/tracer_private.h"

static struct sonde_error *cpu_open(struct sampler *sampler, int cpu)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &sampler->event, -1, cpu, -1,
					 PERF_FLAG_FD_CLOEXEC);

	if (fd < 0 && (errno == ENODEV || errno == ENOENT || errno == EOPNOTSUPP))
		return NULL;
	if (fd < 0 && errno == EINVAL && sampler->event.freq)
		return error_new(ERROR_PROBE, "this rate is above what the sysctl "
					      "kernel.perf_event_max_sample_rate allows");
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, sampler->program))
		return error_kernel(errno, "cannot sample %s on CPU %d", sampler->name, cpu);
	sampler->fds.items[cpu] = fd_take(&fd);
	return NULL;
}

struct sonde_error *sampler_open(struct sampler *sampler, struct tracer *tracer,
				 struct perf_event_attr event, int program, const char *name)
{
	bool has_any = false;

	event.size = sizeof(event);
	event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	*sampler =
		(struct sampler){ tracer, event, program, name, .checked_at = clock_of_events() };
	for (int cpu = 0; cpu < (int)tracer_cpu_count(tracer); cpu++) {
		vector_push(&sampler->fds, -1);
		TRY(cpu_open(sampler, cpu));
		has_any |= sampler->fds.items[cpu] >= 0;
	}
	if (has_any)
		return NULL;
	return error_new(
		ERROR_UNSUPPORTED,
		"this processor cannot sample %s; virtual machines mostly lack such counters",
		name);
}

static struct sonde_error *cpus_check(struct sampler *sampler)
{
	AUTO_VECTOR id_vector arrived = {};
	uint64_t since = sampler->checked_at;

	sampler->checked_at = clock_of_events();
	for (int cpu = 0; cpu < (int)sampler->fds.count; cpu++) {
		int *fd = &sampler->fds.items[cpu];

		if (cpu_event_runs(*fd))
			continue;
		fd_close(fd);
		if (cpu_is_online(cpu))
			TRY(cpu_open(sampler, cpu));
		if (*fd >= 0)
			vector_push(&arrived, cpu);
	}
	tracer_cpus_gap(sampler->tracer, &arrived, since,
			"the first moments there were not sampled");
	return NULL;
}

struct sonde_error *sampler_tick(struct sampler *sampler, uint64_t time)
{
	if (!sampler->fds.count || time < sampler->checked_at + CPU_CHECK_INTERVAL)
		return NULL;
	return cpus_check(sampler);
}

void sampler_close(struct sampler *sampler)
{
	/* A CPU may have come since the last check. */
	if (sampler->fds.count && tracer_is_running(sampler->tracer))
		error_free(cpus_check(sampler));
	vector_for_each(fd, &sampler->fds)
		fd_close(fd);
	vector_free(&sampler->fds);
}
