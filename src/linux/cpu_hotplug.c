/* Tells whether a CPU is online, and whether a perf event of one still runs. */
#include "linux/cpu_hotplug.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/memory.h"

/* Without a stable TSC, the kernel's clock can stand still until the CPU's next tick. */
#define READS_MAX 20
#define PAUSE_US 1000

/* A CPU that cannot be taken offline has no file `online`, and one that is absent has no folder. */
bool cpu_is_online(int cpu)
{
	AUTO_FREE char *folder = memory_printf("/sys/devices/system/cpu/cpu%d", cpu);
	AUTO_FREE char *path = memory_printf("%s/online", folder);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *absent = file_read(AT_FDCWD, path, 16, &text);

	if (absent)
		return !access(folder, F_OK) || access("/sys/devices/system/cpu", F_OK);
	return *buffer_string(&text) != '0';
}

bool cpu_event_runs(int fd)
{
	struct {
		uint64_t count, time_enabled;
	} first, later;

	if (fd < 0 || read(fd, &first, sizeof(first)) != sizeof(first))
		return false;
	for (int i = 0; i < READS_MAX && read(fd, &later, sizeof(later)) == sizeof(later); i++) {
		if (later.time_enabled != first.time_enabled)
			return true;
		usleep(PAUSE_US);
	}
	return false;
}
