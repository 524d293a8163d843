/* Reads the side-band records of a perf event that counts nothing, on each CPU. */
#include "symbols/sideband.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "linux/cpu_hotplug.h"

/* A short-lived process takes about 700 bytes. */
#define RING_SIZE ((size_t)512 * 1024)

/* A thread is followed on offline CPUs too, of which a virtual machine may have hundreds. */
#define SPARE_RING_SIZE MAX((size_t)32 * 1024, (size_t)getpagesize())

struct sideband_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL while no event on this CPU is open */
	size_t size;			   /* of the data, which follows that page */
	uint64_t head;
};

/* The records as linux/perf_event.h describes them. Each ends with its time. */
union change {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent, tid;
	} task;
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		union {
			struct {
				uint32_t major, minor;
				uint64_t inode, generation;
			};
			struct {
				uint8_t build_id_size, reserved[3], build_id[BUILD_ID_SIZE_MAX];
			};
		};
		uint32_t protection, flags;
		char path[PATH_MAX + sizeof(uint64_t)];
	} map;
};

static void ring_close(struct sideband_ring *ring)
{
	if (!ring->page)
		return;
	munmap(TAKE(ring->page), ring->size + getpagesize());
	close(ring->fd);
}

static struct sonde_error *cpu_listen(struct sideband *sideband, int tid, int cpu)
{
	struct sideband_ring *ring = &sideband->rings.items[cpu];
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.inherit = tid != SIDEBAND_EVERYONE,
		.disabled = tid == SIDEBAND_NEXT_COMMAND,
		.enable_on_exec = tid == SIDEBAND_NEXT_COMMAND,
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	/* The CPU is offline, or the thread has ended. */
	if (fd < 0 && (errno == ENODEV || errno == ESRCH))
		return NULL;
	/* Debian's kernels refuse perf events to CAP_PERFMON at level 3, which is their default. */
	if (fd < 0 && errno == EACCES)
		return error_suffix(
			error_errno(errno, "cannot follow what processes map: perf_event_open"),
			"that takes CAP_SYS_ADMIN, or CAP_PERFMON with the sysctl kernel.perf_event_paranoid below 3");
	if (fd < 0)
		return error_errno(errno, "cannot follow what processes map: perf_event_open");
	if (ring->page) {
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
			return error_errno(errno, "cannot follow what thread %d maps", tid);
		vector_push(&sideband->fds, fd_take(&fd));
		return NULL;
	}

	size_t size = tid == SIDEBAND_EVERYONE || cpu_is_online(cpu) ? RING_SIZE : SPARE_RING_SIZE;
	void *page = mmap(NULL, size + getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return error_suffix(error_errno(errno, "cannot follow what processes map: mmap"),
				    "raise the limit on locked memory (ulimit -l)");
	*ring = (struct sideband_ring){ .fd = fd_take(&fd), .page = page, .size = size };
	return NULL;
}

struct sonde_error *sideband_listen(struct sideband *sideband, int tid, uint32_t cpu_count)
{
	while (sideband->rings.count < cpu_count)
		vector_push(&sideband->rings, (struct sideband_ring){});
	for (size_t cpu = 0; cpu < sideband->rings.count; cpu++)
		TRY(cpu_listen(sideband, tid, (int)cpu));
	return NULL;
}

struct sonde_error *sideband_renew(struct sideband *sideband, struct spaces *spaces,
				   id_vector *arrived)
{
	for (int cpu = 0; cpu < (int)sideband->rings.count; cpu++) {
		struct sideband_ring *ring = &sideband->rings.items[cpu];

		if (ring->page && cpu_event_runs(ring->fd))
			continue;
		if (ring->page)
			sideband_drain(sideband, spaces);
		ring_close(ring);
		if (cpu_is_online(cpu))
			TRY(cpu_listen(sideband, SIDEBAND_EVERYONE, cpu));
		if (ring->page)
			vector_push(arrived, cpu);
	}
	return NULL;
}

/* Copies from the first unread record, which may wrap around the ring's end. */
static void ring_copy(const struct sideband_ring *ring, size_t offset, void *to, size_t size)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	size_t start = (ring->page->data_tail + offset) % ring->size;
	size_t first = MIN(size, ring->size - start);

	memcpy(to, data + start, first);
	memcpy((char *)to + first, data, size - first);
}

/* The time of the first unread record, or UINT64_MAX. */
static uint64_t ring_peek(const struct sideband_ring *ring, struct perf_event_header *header)
{
	uint64_t time = UINT64_MAX;

	if (ring->page && ring->page->data_tail != ring->head) {
		ring_copy(ring, 0, header, sizeof(*header));
		ring_copy(ring, header->size - sizeof(time), &time, sizeof(time));
	}
	return time;
}

static void map_apply(struct spaces *spaces, const union change *change, uint64_t time)
{
	struct mapping mapping = { change->map.start, change->map.start + change->map.size,
				   change->map.offset, time, NULL };
	struct file_identity identity = {};

	if (change->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		identity.build_id_size = MIN(change->map.build_id_size, BUILD_ID_SIZE_MAX);
		memcpy(identity.build_id, change->map.build_id, identity.build_id_size);
	} else {
		identity.device = makedev(change->map.major, change->map.minor);
		identity.inode = change->map.inode;
		identity.generation = change->map.generation;
	}
	spaces_map(spaces, (int)change->map.pid, mapping, &identity, change->map.path);
}

static void change_apply(struct spaces *spaces, const union change *change, uint64_t time)
{
	int pid = (int)change->task.pid;
	bool is_process = change->task.pid == change->task.tid;

	/* A process outside sonde's PID namespace has no number. */
	if (pid <= 0)
		return;
	if (change->header.type == PERF_RECORD_MMAP2)
		map_apply(spaces, change, time);
	else if (change->header.type == PERF_RECORD_FORK && is_process)
		spaces_fork(spaces, pid, (int)change->task.parent, time);
	else if (change->header.type == PERF_RECORD_EXIT && is_process)
		spaces_exit(spaces, pid, time);
	else if (change->header.type == PERF_RECORD_COMM &&
		 change->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		spaces_exec(spaces, pid, time);
}

void sideband_drain(struct sideband *sideband, struct spaces *spaces)
{
	/* A later record may depend on one that another ring got after it was looked at. */
	uint64_t until = sideband->heard_until = clock_of_events();
	uint64_t trusted_until = UINT64_MAX;

	vector_for_each(ring, &sideband->rings)
		if (ring->page)
			ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	/* The kernel reports a loss only with the next record that fits, so look for full rings. */
	vector_for_each(ring, &sideband->rings) {
		if (!ring->page ||
		    ring->head - ring->page->data_tail < ring->size - sizeof(union change))
			continue;

		uint64_t last = 0;

		ring_copy(ring, ring->head - ring->page->data_tail - sizeof(last), &last,
			  sizeof(last));
		trusted_until = MIN(trusted_until, last);
	}
	for (;;) {
		struct sideband_ring *first = NULL;
		struct perf_event_header header = {};
		union change change;
		uint64_t time = until;

		vector_for_each(ring, &sideband->rings) {
			uint64_t next = ring_peek(ring, &header);

			if (next <= time) {
				first = ring;
				time = next;
			}
		}
		if (!first)
			break;
		ring_peek(first, &header);
		/* The kernel writes whole records, but the analyser cannot know that. */
		change.task = (typeof(change.task)){};
		ring_copy(first, 0, &change, MIN(header.size, sizeof(change)));
		__atomic_store_n(&first->page->data_tail, first->page->data_tail + header.size,
				 __ATOMIC_RELEASE);
		if (time <= trusted_until && header.type != PERF_RECORD_LOST)
			change_apply(spaces, &change, time);
	}
	if (trusted_until != UINT64_MAX) {
		sideband->has_lost = true;
		spaces_doubt(spaces, trusted_until + 1);
	}
}

void sideband_free(struct sideband *sideband)
{
	vector_for_each(ring, &sideband->rings)
		ring_close(ring);
	vector_for_each(fd, &sideband->fds)
		close(*fd);
	vector_free(&sideband->rings);
	vector_free(&sideband->fds);
}
