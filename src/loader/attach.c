/* Attaches loaded programs, and keeps their links. */
#include "loader/attach.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include "loader/features.h"
#include "loader/kernel.h"
#include "loader/loader.h"

/* In perf_event_attr.config of the kprobe and uprobe PMUs, as their format/ folders say. */
#define PMU_RETURN 1
#define PMU_SEMAPHORE_SHIFT 32

#define MULTI_RETURN 1

/*
 * struct bpf_link_info, with the members that older headers lack. A kernel that counts no misses
 * leaves zeros.
 */
struct link_report {
	uint32_t type, id, program, unused;
	union {
		struct {
			uint32_t type, unused;
			uint64_t name, name_size_and_offset, address, missed;
		} perf;
		struct {
			uint64_t addresses, count_and_flags, missed;
		} kprobes;
	};
};

#define PERF_LINK_KPROBE 3
#define PERF_LINK_KRETPROBE 4

/* Keeps the result of a call that makes a link. Returns 0 or an errno. */
static int links_add(struct links *links, int result, bool is_slow)
{
	if (result < 0)
		return -result;
	vector_push(&links->list, (struct link){ result, .is_slow = is_slow });
	return 0;
}

static struct sonde_error *point_error(int number, const struct point *point, size_t count)
{
	AUTO_FREE char *place = NULL;

	if (point->kind == POINT_TRACEPOINT)
		place = memory_printf("tracepoint %u", point->id);
	else if (count > 1)
		place = memory_printf("%zu places in %s", count,
				      point->kind == POINT_USER ? point->file_name : "the kernel");
	else if (point->kind == POINT_USER)
		place = memory_printf("%s at offset %#jx", point->file_name,
				      (uintmax_t)point->offset);
	else if (point->symbol)
		place = memory_printf("%s+%#jx", point->symbol, (uintmax_t)point->offset);
	else
		place = memory_printf("%#jx", (uintmax_t)point->address);

	if (number == EILSEQ)
		return error_new(ERROR_PROBE, "cannot probe %s: no instruction starts there",
				 place);

	struct sonde_error *error = error_kernel(number, "cannot probe %s", place);

	if (point->kind == POINT_KERNEL && number == EINVAL)
		return error_suffix(error, "the kernel allows no probe there");
	if (point->kind == POINT_USER && error->code == ERROR_UNSUPPORTED)
		return error_suffix(error, "the kernel cannot probe that kind of instruction");
	return error;
}

static void point_describe(const struct point *point, struct perf_event_attr *event)
{
	if (point->kind == POINT_TRACEPOINT) {
		event->config = point->id;
	} else if (point->kind == POINT_USER) {
		event->config |= point->semaphore << PMU_SEMAPHORE_SHIFT;
		event->uprobe_path = POINTER(point->path);
		event->probe_offset = point->offset;
	} else {
		event->kprobe_func = POINTER(point->symbol);
		event->probe_offset = point->symbol ? point->offset : point->address;
	}
}

/*
 * The program runs on every CPU and for every thread of a bound process, whatever the event is
 * opened for, and although the event stays disabled. The link keeps the event open.
 */
static int attach_event(struct links *links, int program, struct perf_event_attr event, int pid,
			const struct attachment *attachment)
{
	point_describe(&attachment->point, &event);

	AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &event, pid ?: -1,
					 pid ? -1 : sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
	struct link_request request = { .program = program,
					.target = fd,
					.attach_type = BPF_PERF_EVENT };

	if (fd < 0)
		return errno;
	request.perf_cookie = attachment->cookie;
	return links_add(links, KERNEL_BPF(BPF_LINK_CREATE, &request), true);
}

static struct sonde_error *attach_each(struct links *links, int program, int pid,
				       const struct attachment *points, size_t count,
				       bool is_return)
{
	enum point_kind kind = points->point.kind;
	int type = kind == POINT_TRACEPOINT ? PERF_TYPE_TRACEPOINT
					    : pmu_type(kind == POINT_USER ? "uprobe" : "kprobe");
	struct perf_event_attr event = {
		.type = type,
		.size = sizeof(event),
		.config = is_return ? PMU_RETURN : 0,
		.disabled = 1,
	};

	if (type < 0)
		return error_feature(kind == POINT_USER ? FEATURE_UPROBE : FEATURE_KPROBE);
	for (size_t i = 0; i < count; i++) {
		int number = attach_event(links, program, event, pid, &points[i]);

		if (number)
			return point_error(number, &points[i].point, 1);
		vector_last(&links->list)->pid = pid;
	}
	return NULL;
}

static int attach_uprobes(struct links *links, int program, int pid,
			  const struct attachment *points, size_t count, bool is_return)
{
	AUTO_FREE uint64_t *offsets = memory_resize(NULL, 3 * count, sizeof(*offsets));
	uint64_t *semaphores = offsets + count, *cookies = semaphores + count;
	struct link_request request = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.uprobes = { POINTER(points->point.path), POINTER(offsets), POINTER(semaphores),
			     POINTER(cookies), count, is_return ? MULTI_RETURN : 0, pid, 0 },
	};

	for (size_t i = 0; i < count; i++) {
		offsets[i] = points[i].point.offset;
		semaphores[i] = points[i].point.semaphore;
		cookies[i] = points[i].cookie;
	}
	return links_add(links, KERNEL_BPF(BPF_LINK_CREATE, &request), true);
}

/* One link takes addresses or names, not both. This takes the points of one sort. */
static int attach_kprobes(struct links *links, int program, const struct attachment *points,
			  size_t count, bool is_return, bool by_address)
{
	AUTO_FREE uint64_t *places = memory_resize(NULL, 2 * count, sizeof(*places));
	uint64_t *cookies = places + count;
	struct link_request request = { .program = program, .attach_type = ATTACH_KPROBE_MULTI };

	for (size_t i = 0; i < count; i++) {
		const struct point *point = &points[i].point;

		if ((point->address != 0) != by_address)
			continue;
		places[request.kprobes.count] = point->address ?: POINTER(point->symbol);
		cookies[request.kprobes.count++] = points[i].cookie;
	}
	if (!request.kprobes.count)
		return 0;
	*(by_address ? &request.kprobes.addresses : &request.kprobes.symbols) = POINTER(places);
	request.kprobes.cookies = POINTER(cookies);
	request.kprobes.flags = is_return ? MULTI_RETURN : 0;
	return links_add(links, KERNEL_BPF(BPF_LINK_CREATE, &request), true);
}

struct sonde_error *attach_kernel_points(struct links *links, int program,
					 const struct attachment *points, size_t count,
					 bool is_return, bool multi)
{
	if (!multi)
		return attach_each(links, program, 0, points, count, is_return);

	int number = attach_kprobes(links, program, points, count, is_return, true)
			     ?: attach_kprobes(links, program, points, count, is_return, false);

	return number ? point_error(number, &points->point, count) : NULL;
}

struct sonde_error *attach_user_points(struct links *links, const struct user_points *points,
				       int pid)
{
	if (!points->is_multi)
		return attach_each(links, points->program, pid, points->items, points->count,
				   points->is_return);

	int number = attach_uprobes(links, points->program, pid, points->items, points->count,
				    points->is_return);

	if (number)
		return point_error(number, &points->items->point, points->count);
	vector_last(&links->list)->pid = pid;
	return NULL;
}

void links_drop_bound(struct links *links)
{
	size_t kept = 0;

	vector_for_each(link, &links->list) {
		if (link->pid)
			close(link->fd);
		else
			links->list.items[kept++] = *link;
	}
	links->list.count = kept;
}

void links_truncate(struct links *links, size_t count)
{
	while (links->list.count > count)
		close(links->list.items[--links->list.count].fd);
}

void links_close_process(struct loader *loader, struct links *links, int pid)
{
	size_t kept = 0;

	vector_for_each(link, &links->list) {
		if (link->pid == pid)
			closer_add(&loader->closer, link->fd);
		else
			links->list.items[kept++] = *link;
	}
	links->list.count = kept;
}

static int raw_tracepoint_open(int program, const char *name)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.raw_tracepoint.name = POINTER(name);
	attributes.raw_tracepoint.prog_fd = program;
	return KERNEL_BPF(BPF_RAW_TRACEPOINT_OPEN, &attributes);
}

struct sonde_error *attach_trampoline(struct links *links, int program)
{
	int number = links_add(links, raw_tracepoint_open(program, NULL), true);

	return number ? error_kernel(number, "cannot attach through fentry") : NULL;
}

struct sonde_error *attach_raw_tracepoint(struct links *links, int program, const char *name)
{
	int number = links_add(links, raw_tracepoint_open(program, name), false);

	return number ? error_kernel(number, "cannot attach to the tracepoint %s", name) : NULL;
}

static void object_report(int fd, void *report, size_t size)
{
	union bpf_attr attributes;

	memset(report, 0, size);
	memset(&attributes, 0, sizeof(attributes));
	attributes.info.bpf_fd = fd;
	attributes.info.info = POINTER(report);
	attributes.info.info_len = size;
	KERNEL_BPF(BPF_OBJ_GET_INFO_BY_FD, &attributes);
}

uint64_t links_missed(const struct links *links)
{
	uint64_t missed = 0;

	vector_for_each(link, &links->list) {
		struct link_report report;

		object_report(link->fd, &report, sizeof(report));
		if (report.type == BPF_LINK_TYPE_KPROBE_MULTI)
			missed += report.kprobes.missed;
		else if (report.type == BPF_LINK_TYPE_PERF_EVENT &&
			 (report.perf.type == PERF_LINK_KPROBE ||
			  report.perf.type == PERF_LINK_KRETPROBE))
			missed += report.perf.missed;
	}
	return missed;
}

uint64_t program_missed(int program)
{
	struct bpf_prog_info report;

	object_report(program, &report, sizeof(report));
	return report.recursion_misses;
}

void links_close(struct loader *loader, struct links *links)
{
	vector_for_each(link, &links->list) {
		if (link->is_slow)
			closer_add(&loader->closer, link->fd);
		else
			close(link->fd);
	}
	vector_free(&links->list);
}
