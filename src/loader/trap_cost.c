/* Times probes that do nothing on a page of code that only this process has. */
#include "loader/trap_cost.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "base/memory.h"
#include "loader/attach.h"
#include "loader/features.h"
#include "loader/loader.h"

#define FUNCTION_SIZE 16
#define ROUNDS 7
#define CALLS 16

/* A function for each trap, which starts with the instruction to probe and then returns. */
static const uint8_t functions[][TRAP_UNTAKEN][FUNCTION_SIZE] = {
	[ABI_X86_64] = {
		[TRAP_STEPPED] = { 0x89, 0xf8, 0xc3 },	/* mov */
		[TRAP_EMULATED] = { 0xeb, 0x00, 0xc3 }, /* jmp */
		[TRAP_NONE] = { 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0, 0xc3 },
	},
	[ABI_ARM64] = {
		[TRAP_STEPPED] = { 0x00, 0x00, 0x00, 0x91, 0xc0, 0x03, 0x5f, 0xd6 }, /* add */
	},
};

/* For where code cannot be mapped from memory. They are those of a virtual x86 machine. */
static const uint64_t usual_costs[] = {
	[TRAP_STEPPED] = 6500, [TRAP_EMULATED] = 600, [TRAP_NONE] = 150
};

/* The quickest round is the one that nothing has interrupted. */
static uint64_t function_time(void (*function)(void))
{
	uint64_t least = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_now();

		for (int call = 0; call < CALLS; call++)
			function();

		uint64_t time = clock_now() - start;

		least = MIN(least, time);
	}
	return least / CALLS;
}

/* Gives 0 if it cannot be done. */
static uint64_t trap_measure(struct loader *loader, enum trap trap)
{
	bool is_multi = kernel_has(loader, FEATURE_UPROBE_MULTI);
	AUTO_CLOSE int program = idle_program(
		loader, (struct program_spec){ .type = BPF_PROG_TYPE_KPROBE,
					       .attach_type = is_multi ? ATTACH_UPROBE_MULTI : 0 });
	AUTO_CLOSE int fd = memfd_create("sonde", MFD_CLOEXEC);
	AUTO_FREE char *path = memory_printf("/proc/self/fd/%d", fd);
	struct attachment point = { .point = { POINT_USER, .path = path, .file_name = path } };
	struct links links = {};

	if (write(fd, functions[arch.abi][trap], FUNCTION_SIZE) != FUNCTION_SIZE)
		return 0;

	void *code = mmap(NULL, FUNCTION_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (code == MAP_FAILED)
		return 0;

	AUTO_ERROR struct sonde_error *error = attach_user_points(
		&links, &(struct user_points){ program, &point, 1, .is_multi = is_multi },
		getpid());
	uint64_t time = error ? 0 : function_time((void (*)(void))code);

	munmap(code, FUNCTION_SIZE);
	links_close(loader, &links);
	return time;
}

uint64_t trap_cost(struct loader *loader, enum trap trap)
{
	trap = trap == TRAP_UNTAKEN ? TRAP_EMULATED : trap;
	if (!loader->trap_costs[trap] && memcmp(functions[arch.abi][trap], "\0\0\0", 4) != 0)
		loader->trap_costs[trap] = trap_measure(loader, trap);
	if (!loader->trap_costs[trap])
		loader->trap_costs[trap] = usual_costs[trap];
	return loader->trap_costs[trap];
}
