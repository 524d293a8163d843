/*
 * The guard against copied breakpoints, as a source that makes no records.
 *
 * bpf/copy_guard.bpf.c repairs a copy by itself. Where the kernel forbids that, as under lockdown,
 * or the copy is read-only already, it stops the process and the repair is made from here.
 */
#include "tracer/copy_guard.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/process.h"
#include "bpf/copy_guard.h"
#include "loader/call_hooks.h"
#include "loader/features.h"
#include "loader/offsets.h"
#include "tracer/earlier_copies.h"
#include "tracer/tracer_private.h"

#define BREAKPOINTS_MAX (1 << 17)
#define REPORTS_MAX 1024
#define WARNINGS_MAX 8
#define STOP_TIMEOUT NS_PER_S

extern const struct bpf_image copy_guard_bpf_image;
static const struct bpf_image *const images[] = { &copy_guard_bpf_image, NULL };

struct guard {
	struct source source;
	struct tracer *tracer;
	struct arena arena;
	struct shared_data state;
	int breakpoint_map, report_map;
	struct guard_config config;
	struct links links;
	int call_program, trap_program; /* -1 for one that is not attached */
	struct earlier_copies earlier;
	VECTOR(const struct breakpoint *) breakpoints;
	struct map known;	    /* the same, by their bytes */
	VECTOR(const char *) files; /* their names */
	struct map told;	    /* the processes whose loss has been reported */
};

static volatile struct guard_state *guard_state(const struct guard *guard)
{
	return guard->state.memory;
}

static bool thread_is_running(int pid, int tid)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(process_file_read(&text, pid, "task/%d/stat", tid));

	const char *end = strrchr(buffer_string(&text), ')');

	return end && end[1] && !strchr("TtZX", end[2]);
}

/* Returns whether the page had any breakpoint. */
static bool page_repair(const struct guard *guard, uint8_t *page)
{
	__u64 code[CONTEXT_WORDS];
	bool had_any = false;

	vector_for_each(item, &guard->breakpoints) {
		const struct breakpoint *breakpoint = *item;

		if (memcmp(page + breakpoint->offset, &(opcode){ BREAKPOINT_OPCODE },
			   sizeof(opcode)) != 0)
			continue;
		memcpy(code, page + breakpoint->context_offset, sizeof(code));
		if (!breakpoint_is_in(breakpoint, code))
			continue;
		memcpy(page + breakpoint->offset, &breakpoint->original, sizeof(opcode));
		had_any = true;
	}
	return had_any;
}

static bool memory_repair(const struct guard *guard, const struct copy_report *report)
{
	AUTO_FREE char *path = memory_printf("/proc/%u/mem", report->tid);
	AUTO_CLOSE int memory = open(path, O_RDWR | O_CLOEXEC);
	uint8_t page[COPY_PAGE_SIZE];
	bool is_repaired = true;

	for (off_t at = (off_t)report->start; at < (off_t)report->end; at += COPY_PAGE_SIZE)
		is_repaired &= pread(memory, page, sizeof(page), at) == sizeof(page) &&
			       (!page_repair(guard, page) ||
				pwrite(memory, page, sizeof(page), at) == sizeof(page));
	return is_repaired;
}

/* Under CONFIG_PROC_MEM_FORCE_PTRACE, only a thread's debugger may write to its read-only pages. */
static bool seized_memory_repair(const struct guard *guard, const struct copy_report *report)
{
	pid_t tid = (pid_t)report->tid;
	siginfo_t stop = {};

	if (ptrace(PTRACE_SEIZE, tid, 0L, 0L))
		return false;
	ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
	TEMP_FAILURE_RETRY(waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL));

	bool is_repaired = memory_repair(guard, report);

	/* A stop with no event above its signal has taken that signal, which must go on. */
	ptrace(PTRACE_DETACH, tid, 0L, stop.si_status >> 8 ? 0L : (long)stop.si_status);
	return is_repaired;
}

/* A file of huge pages can be written only through a mapping. */
static bool file_repair(const struct guard *guard, int folder, const char *name, size_t size)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_CLOEXEC);
	uint8_t *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	bool had_any = false;

	if (bytes == MAP_FAILED)
		return false;
	for (size_t at = 0; at < size; at += COPY_PAGE_SIZE)
		had_any |= page_repair(guard, bytes + at);
	munmap(bytes, size);
	return had_any;
}

/* The process still has the file open, in order to map it again. */
static bool open_file_repair(const struct guard *guard, const struct copy_report *report)
{
	AUTO_FREE char *path = memory_printf("/proc/%u/fd", report->tid);
	AUTO_CLOSEDIR DIR *folder = opendir(path);
	struct stat status;

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		if (!fstatat(dirfd(folder), entry->d_name, &status, 0) && S_ISREG(status.st_mode) &&
		    status.st_ino == report->inode &&
		    file_repair(guard, dirfd(folder), entry->d_name, status.st_size))
			return true;
	return false;
}

/* The report comes before the stop, and the copy is in its place only once the call is over. */
static bool stopped_copy_repair(const struct guard *guard, const struct copy_report *report)
{
	uint64_t deadline = clock_of_events() + STOP_TIMEOUT;

	while (thread_is_running((int)report->pid, (int)report->tid) &&
	       clock_of_events() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);

	bool is_repaired =
		report->inode ? open_file_repair(guard, report)
			      : memory_repair(guard, report) || seized_memory_repair(guard, report);

	kill((pid_t)report->pid, SIGCONT);
	return is_repaired;
}

/* The kernel side knows only the threads of a scope, and any thread may copy the code for all. */
static bool is_subject(const struct guard *guard, uint32_t pid)
{
	vector_for_each(subject, &guard->tracer->watch.subjects)
		if (subject->pid == (int)pid)
			return true;
	return false;
}

static void copy_tell(struct guard *guard, uint32_t pid, const char *file, uint64_t time)
{
	if (map_get(&guard->told, pid))
		return;
	map_put(&guard->told, pid, guard);
	if (guard->told.count <= WARNINGS_MAX)
		tracer_gap(
			guard->tracer, (struct gap){ "code_moved", .begin = time },
			"process %u has copied probed code of %s to anonymous memory, as programs do for huge pages; the kernel probes only code that is mapped from its file, so calls in the copy cannot be seen",
			pid, file);
}

static void report_take(struct guard *guard, const struct copy_report *report)
{
	const struct warnings *warnings = tracer_options(guard->tracer)->warnings;
	const char *file = guard->files.items[report->file];
	bool is_repaired = report->outcome == COPY_REPAIRED ||
			   (report->outcome == COPY_STOPPED && stopped_copy_repair(guard, report));

	if (!is_repaired)
		warn_user(
			warnings,
			"process %u has copied probed code of %s, and sonde cannot write to the copy; if it reaches a copied breakpoint, it dies of SIGTRAP",
			report->pid, file);
	if (report->is_traced || is_subject(guard, report->pid))
		copy_tell(guard, report->pid, file, report->time);
}

static void reports_take(struct guard *guard)
{
	struct copy_report report;

	while (guard->report_map >= 0 &&
	       !bpf_map_lookup_and_delete_elem(guard->report_map, NULL, &report))
		report_take(guard, &report);
}

static void earlier_copies_tell(struct guard *guard)
{
	const char *file;

	for (int pid; (pid = earlier_copies_next(&guard->earlier, guard->tracer, &file));)
		copy_tell(guard, pid, file, 0);
}

static struct sonde_error *guard_tick(struct source *source, struct sink *sink, uint64_t time)
{
	struct guard *guard = container_of(source, struct guard, source);

	(void)sink, (void)time;
	reports_take(guard);
	earlier_copies_tell(guard);
	return NULL;
}

/* A copy whose system call was skipped is still found at its trap, where those are watched. */
static uint64_t checks_skipped(const struct guard *guard)
{
	int last_resort = guard->trap_program >= 0 ? guard->trap_program : guard->call_program;

	return guard_state(guard)->unreported + (last_resort < 0 ? 0 : program_missed(last_resort));
}

/* The breakpoints outlive sonde for a moment, so the program goes when they do. */
static void guard_detach(struct source *source)
{
	struct guard *guard = container_of(source, struct guard, source);

	if (guard_state(guard))
		guard_state(guard)->may_stop = false;
	vector_for_each(link, &guard->links.list)
		link->is_slow = true;
	tracer_detach(guard->tracer, &guard->links);
	reports_take(guard);
}

static struct sonde_error *guard_finish(struct source *source, struct sink *sink)
{
	struct guard *guard = container_of(source, struct guard, source);

	(void)sink;
	reports_take(guard);
	earlier_copies_tell(guard);

	uint64_t skipped = checks_skipped(guard);

	if (skipped)
		tracer_gap(
			guard->tracer, (struct gap){ .cause = "code_moved" },
			"%ju checks for copies of probed code were skipped or lost; if a process made a copy then, its calls there were not seen, and it may die of SIGTRAP",
			(uintmax_t)skipped);
	if (guard->told.count > WARNINGS_MAX)
		warn_user(tracer_options(guard->tracer)->warnings,
			  "%zu processes in all have copied probed code", guard->told.count);
	return NULL;
}

static void guard_free(struct source *source)
{
	struct guard *guard = container_of(source, struct guard, source);

	fd_close(&guard->breakpoint_map);
	fd_close(&guard->report_map);
	fd_close(&guard->call_program);
	fd_close(&guard->trap_program);
	earlier_copies_free(&guard->earlier);
	shared_data_free(&guard->state);
	vector_free(&guard->breakpoints);
	vector_free(&guard->files);
	map_free(&guard->known);
	map_free(&guard->told);
	arena_free(&guard->arena);
	free(guard);
}

static const struct source_ops guard_ops = {
	.tick = guard_tick,
	.detach = guard_detach,
	.finish = guard_finish,
	.free = guard_free,
};

static struct sonde_error *config_fill(struct loader *loader, struct guard_config *config)
{
	*config = (struct guard_config){
		.native = { SYS_mprotect, SYS_pkey_mprotect, SYS_mremap, SYS_munmap, {} },
		/* i386's numbers. 32-bit ARM, whose code cannot be probed, differs in one. */
		.compat = { 125, 380, 163, 91, {} },
		.program_counter = arch.registers[arch.program_counter].offset,
	};
	for (size_t i = 0; i < ARRAY_SIZE(config->native.arguments); i++) {
		config->native.arguments[i] = arch.registers[arch.syscall_arguments[i]].offset;
		config->compat.arguments[i] =
			arch.registers[arch.compat_syscall_arguments[i]].offset;
	}
	return offsets_find(loader, OFFSETS_COPY_GUARD, config);
}

static bool programs_may_write(struct tracer *tracer)
{
	struct program_spec spec = { .name = "feature",
				     .type = BPF_PROG_TYPE_RAW_TRACEPOINT,
				     .entry = "copy_guard_may_write",
				     .images = images };
	AUTO_CLOSE int program = -1;

	error_free(program_load(tracer_loader(tracer), &spec, &program));
	return program >= 0;
}

/*
 * Stopping the process is no way out at a trap, since SIGTRAP is delivered before SIGSTOP. On
 * arm64, the instruction cache would keep the breakpoint.
 */
static bool traps_can_be_watched(struct tracer *tracer)
{
	return arch.abi == ABI_X86_64 && kernel_has(tracer_loader(tracer), FEATURE_KPROBE) &&
	       programs_may_write(tracer);
}

static struct sonde_error *guard_load(struct guard *guard, enum bpf_prog_type type,
				      const char *entry, int *program)
{
	const struct guard_config *config = &guard->config;
	struct map_spec scans = { "scans", BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(uint32_t),
				  sizeof(struct scan), .entries = 1 };
	AUTO_CLOSE int config_map = -1, scan_map = -1;

	TRY(frozen_map_new("guard", config, sizeof(*config), &config_map));
	TRY(kernel_map_new(&scans, &scan_map));

	const struct binding bindings[] = {
		{ "guard_config", config_map, true, config, .frozen_size = sizeof(*config) },
		{ "guard_state", guard->state.fd, .is_data = true },
		{ "breakpoints", guard->breakpoint_map, .is_data = false },
		{ "scans", scan_map, .is_data = false },
		{ "reports", guard->report_map, .is_data = false },
	};
	struct program_spec spec = { .name = "guard",
				     .type = type,
				     .entry = entry,
				     .images = images,
				     .bindings = bindings,
				     .binding_count = ARRAY_SIZE(bindings),
				     .workspace_size = sizeof(struct scan) };

	return program_load(tracer_loader(guard->tracer), &spec, program);
}

static struct sonde_error *calls_watch(struct guard *guard)
{
	struct loader *loader = tracer_loader(guard->tracer);
	AUTO_CLOSE int program = -1;

	TRY(guard_load(guard, call_program_type(loader), "copy_guard", &program));
	TRY(attach_call_hook(loader, &guard->links, program, HOOK_ENTER));
	guard->call_program = fd_take(&program);
	return NULL;
}

static struct sonde_error *traps_watch(struct guard *guard)
{
	const struct attachment handler = { .point = { POINT_KERNEL,
						       .symbol = "uprobe_notify_resume" } };

	TRY(guard_load(guard, BPF_PROG_TYPE_KPROBE, "copy_guard_trap", &guard->trap_program));
	return attach_kernel_points(&guard->links, guard->trap_program, &handler, 1, false, false);
}

static struct sonde_error *guard_start(struct guard *guard)
{
	struct map_spec breakpoints = { "breakpoints",	  BPF_MAP_TYPE_HASH,
					sizeof(uint32_t), sizeof(struct breakpoint),
					BREAKPOINTS_MAX,  BPF_F_NO_PREALLOC };
	struct map_spec reports = { "copies", BPF_MAP_TYPE_QUEUE, 0, sizeof(struct copy_report),
				    .entries = REPORTS_MAX };

	TRY(config_fill(tracer_loader(guard->tracer), &guard->config));
	TRY(shared_data_new("offsets", sizeof(struct guard_state), &guard->state));
	TRY(kernel_map_new(&breakpoints, &guard->breakpoint_map));
	TRY(kernel_map_new(&reports, &guard->report_map));
	guard_state(guard)->may_stop = true;
	guard->config.may_write = programs_may_write(guard->tracer);
	return traps_can_be_watched(guard->tracer) ? traps_watch(guard) : NULL;
}

static struct sonde_error *guard_get(struct tracer *tracer, struct guard **found)
{
	struct source *source = tracer_find_source(tracer, &guard_ops);

	if (source) {
		*found = container_of(source, struct guard, source);
		return NULL;
	}
	struct guard *guard = memory_new(struct guard);

	*guard = (struct guard){ .source.ops = &guard_ops,
				 .tracer = tracer,
				 .breakpoint_map = -1,
				 .report_map = -1,
				 .call_program = -1,
				 .trap_program = -1 };
	TRY(tracer_add_source(tracer, &guard->source));

	struct sonde_error *error = guard_start(guard);

	if (error)
		tracer_remove_source(tracer, &guard->source);
	*found = guard;
	return error;
}

static uint32_t file_number(struct guard *guard, const char *name)
{
	vector_for_each(file, &guard->files)
		if (!strcmp(*file, name))
			return file - guard->files.items;
	return vector_push(&guard->files, arena_strdup(&guard->arena, name)) - guard->files.items;
}

/* Past the end of its file a mapping holds zeros, and so does the context. */
static struct sonde_error *breakpoint_read(int fd, const struct point *point,
					   struct breakpoint *breakpoint)
{
	int offset = (int)(point->offset % COPY_PAGE_SIZE);
	int start = (int)context_offset_of(offset);
	unsigned plain = 0;

	if (pread(fd, breakpoint->context, CONTEXT_SIZE, (off_t)(point->offset - offset + start)) <
	    0)
		return error_errno(errno, "cannot read %s", point->file_name);
	breakpoint->offset = offset;
	breakpoint->context_offset = start;
	memcpy(&breakpoint->original, (char *)breakpoint->context + offset - start, sizeof(opcode));
	for (int i = 0; i < CONTEXT_WORDS; i++)
		plain += __builtin_popcountll(opcodes_plain(breakpoint->context[i]));
	breakpoint->changes_max = MAX(plain / 2, 1U);
	return NULL;
}

static struct sonde_error *breakpoint_add(struct guard *guard, const struct breakpoint *breakpoint)
{
	volatile struct guard_state *state = guard_state(guard);
	uint32_t nth = state->counts[breakpoint->offset];
	uint32_t key = BREAKPOINT_KEY(breakpoint->offset, nth);

	if (map_get_bytes(&guard->known, breakpoint, sizeof(*breakpoint)))
		return NULL;
	if (guard->breakpoints.count == BREAKPOINTS_MAX || nth == UINT16_MAX)
		return error_new(
			ERROR_USAGE,
			"one run can probe at most %d instructions in code that may be copied; narrow the globs",
			BREAKPOINTS_MAX);
	if (bpf_map_update_elem(guard->breakpoint_map, &key, breakpoint, BPF_ANY))
		return error_kernel(errno, "cannot guard a probe against being copied");

	struct breakpoint *kept = arena_copy(&guard->arena, breakpoint, sizeof(*breakpoint));

	map_put_bytes(&guard->known, kept, sizeof(*kept), kept);
	vector_push(&guard->breakpoints, kept);
	state->counts[kept->offset] = nth + 1;
	if (!nth) {
		state->offsets[state->offset_count] = kept->offset;
		state->offset_count++;
	}
	return NULL;
}

struct sonde_error *copy_guard_add(struct tracer *tracer, const struct attachment *points,
				   size_t count)
{
	enum copying copying = points->point.copying;

	if (!copying || (copying == COPYING_BY_MMAP && !traps_can_be_watched(tracer)))
		return NULL;

	AUTO_CLOSE int fd = open(points->point.path, O_RDONLY | O_CLOEXEC);
	struct guard *guard;

	if (fd < 0)
		return error_errno(errno, "cannot open %s", points->point.file_name);
	TRY(guard_get(tracer, &guard));
	if (copying == COPYING_BY_ANY_CALL && guard->call_program < 0)
		TRY(calls_watch(guard));
	for (size_t i = 0; i < count; i++) {
		struct breakpoint breakpoint = { .file = file_number(guard,
								     points->point.file_name) };

		TRY(breakpoint_read(fd, &points[i].point, &breakpoint));
		TRY(breakpoint_add(guard, &breakpoint));
		if (copying == COPYING_BY_ANY_CALL)
			earlier_copies_add(&guard->earlier, fd, guard->files.items[breakpoint.file],
					   points[i].point.offset);
	}
	return NULL;
}
