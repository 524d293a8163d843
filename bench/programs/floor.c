/*
 * floor OBJECT COMMAND...: runs a command under floor.bpf.c, throws the records away, and prints
 * how many were of faccessat() with a path.
 */
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "floor.h"

#ifdef __x86_64__
#define PATH_REGISTER offsetof(struct user_regs_struct, rsi)
#else
#define PATH_REGISTER offsetof(struct user_regs_struct, regs[1])
#endif

#define DRAIN_EVERY_US 10000

static int count(void *total, void *bytes, size_t size)
{
	const struct floor_record *record = bytes;

	*(long *)total +=
		size > offsetof(struct floor_record, path) && record->value == SYS_faccessat;
	return 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 2 ? bpf_object__open(argv[1]) : NULL;
	struct floor_settings settings = { PATH_REGISTER };
	struct ring_buffer *ring;
	long total = 0;
	pid_t child;
	int status;

	if (!object ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &settings,
				       sizeof(settings)) ||
	    bpf_object__load(object))
		errx(1, "cannot load the BPF object");
	ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"), count, &total,
				NULL);
	if (!ring || !bpf_program__attach(bpf_object__find_program_by_name(object, "on_enter")) ||
	    !bpf_program__attach(bpf_object__find_program_by_name(object, "on_exit")))
		err(1, "cannot attach");

	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		int enrol = bpf_program__fd(bpf_object__find_program_by_name(object, "enrol"));
		LIBBPF_OPTS(bpf_test_run_opts, options);

		if (!bpf_prog_test_run_opts(enrol, &options))
			execv(argv[2], argv + 2);
		err(1, "%s", argv[2]);
	}
	while (!waitpid(child, &status, WNOHANG)) {
		usleep(DRAIN_EVERY_US);
		ring_buffer__consume(ring);
	}
	ring_buffer__consume(ring);
	printf("%ld\n", total);
	return status != 0;
}
