/* Reads the running kernel's functions from /proc/kcore, and finds the calls in them. */
#include "symbols/kernel_code.h"

#include <errno.h>
#include <fcntl.h>

#include "arch/arch.h"
#include "base/text.h"
#include "symbols/instructions.h"

#define KCORE "/proc/kcore"
#define FUNCTION_SIZE_MAX (256 << 10)
#define LAST_FUNCTION_SIZE 256 /* kallsyms gives no end for the last symbol */
#define PADDING 16	       /* zeros after the code, so that any instruction can be read whole */
#define PREFIX_SIZE 16	       /* of the __pfx_ symbol before a function */
#define X86_HOOK_SIZE 5

struct kernel_code {
	const struct kallsyms *kallsyms;
	int fd;
	VECTOR(Elf64_Phdr) segments;
	struct map functions; /* by their address, and by that of their cold part */
	struct arena arena;
};

/* One run of code that is being searched. */
struct scan {
	struct kernel_code *code;
	struct kernel_function *function;
	const struct kernel_symbol *cold; /* the function's cold part, once a jump has led there */
	const uint8_t *bytes;
	uint64_t start;
	uint32_t size;
	VECTOR(struct kernel_call) calls;
};

static struct sonde_error *segments_read(struct kernel_code *code)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	code->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (code->fd < 0)
		return error_errno(errno, "cannot read the kernel's code from " KCORE);
	if (pread(code->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return error_new(ERROR_UNSUPPORTED, KCORE " is empty; a container may hide it");
	for (unsigned i = 0; i < header.e_phnum; i++) {
		if (pread(code->fd, &segment, sizeof(segment),
			  (off_t)(header.e_phoff + i * sizeof(segment))) == sizeof(segment) &&
		    segment.p_type == PT_LOAD)
			vector_push(&code->segments, segment);
	}
	return NULL;
}

struct sonde_error *kernel_code_open(const struct kallsyms *kallsyms, struct kernel_code **code)
{
	*code = NULL;
	if (!kallsyms->has_addresses)
		return error_new(ERROR_PERMISSION,
				 "the kernel hides its addresses; run as root or with CAP_SYSLOG, "
				 "and the sysctl kernel.kptr_restrict below 2");
	*code = memory_new(struct kernel_code);
	(*code)->kallsyms = kallsyms;

	struct sonde_error *error = segments_read(*code);

	if (error)
		kernel_code_close(TAKE(*code));
	return error;
}

void kernel_code_close(struct kernel_code *code)
{
	if (!code)
		return;
	fd_close(&code->fd);
	vector_free(&code->segments);
	map_free(&code->functions);
	arena_free(&code->arena);
	free(code);
}

bool kernel_code_read(struct kernel_code *code, uint64_t address, void *bytes, size_t size)
{
	vector_for_each(segment, &code->segments) {
		uint64_t offset = address - segment->p_vaddr;

		if (offset < segment->p_memsz)
			return pread(code->fd, bytes, size, (off_t)(segment->p_offset + offset)) ==
			       (ssize_t)size;
	}
	return false;
}

static bool is_cold_part(const struct kernel_symbol *part, const struct kernel_symbol *whole)
{
	return starts_with(part->name, whole->name) &&
	       starts_with(part->name + strlen(whole->name), ".cold");
}

static struct kernel_function *function_of(struct kernel_code *code,
					   const struct kernel_symbol *symbol)
{
	struct kernel_function *function = map_get(&code->functions, symbol->address);

	if (!function) {
		function = arena_new(&code->arena, struct kernel_function);
		function->symbol = symbol;
		map_put(&code->functions, symbol->address, function);
	}
	return function;
}

struct kernel_function *kernel_function_at(struct kernel_code *code, uint64_t address)
{
	const struct kernel_symbol *symbol = kallsyms_at(code->kallsyms, address);

	return symbol && symbol->is_text ? function_of(code, symbol) : NULL;
}

bool kernel_function_is_return(const struct kernel_function *function)
{
	return strstr(function->symbol->name, "return_thunk");
}

/* The other function that starts at a branch's target, or NULL. */
static struct kernel_function *callee_find(struct scan *scan, uint64_t target)
{
	if (target - scan->start < scan->size && target != scan->function->symbol->address)
		return NULL;

	const struct kernel_symbol *symbol = kallsyms_at(scan->code->kallsyms, target);

	/* Where the depth of calls is tracked, they go to the padding before a function. */
	if (symbol && starts_with(symbol->name, "__pfx_")) {
		target = symbol->address + PREFIX_SIZE;
		symbol = kallsyms_at(scan->code->kallsyms, target);
	}
	if (!symbol || !symbol->is_text)
		return NULL;
	if (is_cold_part(symbol, scan->function->symbol)) {
		scan->cold = symbol;
		return NULL;
	}
	return symbol->address == target ? function_of(scan->code, symbol) : NULL;
}

static int32_t int32_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* The displacement of a ModRM operand, unless that is a register or relative to %rsp or %rip. */
static bool x86_displacement(const uint8_t *modrm, uint32_t *slot)
{
	unsigned mode = *modrm >> 6, base = *modrm & 7;
	const uint8_t *rest = modrm + 1 + (base == 4);

	if (mode == 3 || (mode == 0 && base == 5) || (base == 4 && modrm[1] != 0x24))
		return false;
	*slot = mode == 0 ? 0 : mode == 1 ? *rest : (uint32_t)int32_at(rest);
	return true;
}

/* Moves `at` back to the last `mov SLOT(%any), %number` before it, if there is one. */
static bool x86_load_find(const struct scan *scan, uint32_t *at, unsigned number, uint32_t *slot)
{
	while (*at) {
		const uint8_t *bytes = scan->bytes + --*at;
		bool is_stack = (bytes[2] & 7) == 4 && !(bytes[0] & 1);

		if ((bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x8b && !is_stack &&
		    ((bytes[2] >> 3 & 7) | (bytes[0] & 4) << 1) == (int)number &&
		    x86_displacement(bytes + 2, slot))
			return true;
	}
	return false;
}

static void x86_pointer_call(struct scan *scan, uint32_t at, struct kernel_call call,
			     unsigned number)
{
	while (call.slot_count < CALL_SLOTS &&
	       x86_load_find(scan, &at, number, &call.slots[call.slot_count])) {
		unsigned base = (scan->bytes[at + 2] & 7) | (scan->bytes[at] & 1) << 3;

		if (!call.slot_count++)
			call.has_holder =
				x86_load_find(scan, &(uint32_t){ at }, base, &call.holder);
	}
	vector_push(&scan->calls, call);
}

/* The register that a retpoline jumps through. The first one has the name of their array too. */
static unsigned x86_thunk_register(const char *name)
{
	static const char *const names[] = {
		"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};

	for (unsigned i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(strrchr(name, '_') + 1, names[i]))
			return i;
	return 0;
}

static void x86_direct(struct scan *scan, uint32_t at, uint32_t size, enum kernel_call_kind kind)
{
	struct kernel_call call = { kind, .next = scan->start + at + size };

	call.callee = callee_find(scan, call.next + int32_at(scan->bytes + at + size - 4));
	if (!call.callee || kernel_function_is_return(call.callee))
		return;
	if (starts_with(call.callee->symbol->name, "__x86_indirect_"))
		x86_pointer_call(scan, at, (struct kernel_call){ kind, .next = call.next },
				 x86_thunk_register(call.callee->symbol->name));
	else
		vector_push(&scan->calls, call);
}

/* ff /2 is a call and ff /4 a jump. A kernel with retpolines has them only through a register. */
static void x86_indirect(struct scan *scan, uint32_t at)
{
	const uint8_t *bytes = scan->bytes + at;
	unsigned operation = bytes[1] >> 3 & 7, mode = bytes[1] >> 6;
	struct kernel_call call = { operation == 2 ? KERNEL_CALL : KERNEL_TAIL_CALL,
				    .next = scan->start + at + 2 };

	/* A negative number ends with ff bytes, whatever instruction comes after it. */
	if ((operation != 2 && operation != 4) || (mode != 3 && at && bytes[-1] >= 0xf0))
		return;
	if (mode == 3)
		return x86_pointer_call(scan, at, call,
					(bytes[1] & 7) | (at && bytes[-1] == 0x41) << 3);
	if (!x86_displacement(bytes + 1, call.slots) || call.slots[0] % 8 || call.slots[0] > 4096)
		return;
	call.slot_count = 1;
	call.next += ((bytes[1] & 7) == 4) + (mode == 2 ? 4 : mode);
	vector_push(&scan->calls, call);
}

static void reference_add(struct scan *scan, uint64_t next, uint64_t target)
{
	struct kernel_function *callee = callee_find(scan, target);

	if (callee)
		vector_push(&scan->calls,
			    (struct kernel_call){ KERNEL_REFERENCE, next, .callee = callee });
}

static void x86_scan(struct scan *scan, uint32_t at)
{
	for (; at < scan->size; at++) {
		const uint8_t *bytes = scan->bytes + at;

		if (*bytes == 0xe8 || *bytes == 0xe9)
			x86_direct(scan, at, 5, *bytes == 0xe8 ? KERNEL_CALL : KERNEL_TAIL_CALL);
		else if (*bytes == 0x0f && bytes[1] >> 4 == 8)
			x86_direct(scan, at, 6, KERNEL_TAIL_CALL);
		else if (*bytes == 0xff)
			x86_indirect(scan, at);
		else if (*bytes == 0xc7 && bytes[1] >> 3 == 0x18 && bytes[5] >= 0x80 &&
			 bytes[5] < 0xff) /* mov $address, %register */
			reference_add(scan, scan->start + at + 6, (int64_t)int32_at(bytes + 2));
	}
}

/* A hook that is in use is a call. But a function without one may start with a call of its own. */
static bool x86_calls_tracer(struct scan *scan, const uint8_t *call)
{
	uint64_t target = scan->start + (call - scan->bytes) + X86_HOOK_SIZE + int32_at(call + 1);
	const struct kernel_symbol *symbol = kallsyms_at(scan->code->kallsyms, target);

	return !symbol || symbol->address != target || strstr(symbol->name, "ftrace") ||
	       strstr(symbol->name, "fentry") || strstr(symbol->name, "trampoline");
}

/* Returns where the function's own code starts. The pad is endbr64, or a nop that has sealed it. */
static uint32_t x86_prologue(struct scan *scan)
{
	struct kernel_function *function = scan->function;
	const uint8_t *bytes = function->bytes;

	function->has_landing_pad = !memcmp(bytes, "\xf3\x0f\x1e\xfa", 4);
	if (function->has_landing_pad || !memcmp(bytes, "\x66\x0f\x1f\x00", 4) ||
	    !memcmp(bytes, "\x0f\x1f\x40", 3))
		bytes += 4;
	function->has_hook = *bytes == 0xe8 ? x86_calls_tracer(scan, bytes)
					    : !memcmp(bytes, "\x0f\x1f\x44\x00\x00", X86_HOOK_SIZE);
	return function->has_hook ? bytes + X86_HOOK_SIZE - function->bytes : 0;
}

/* Looks back from `at` for `ldr xNUMBER, [any, #SLOT]`, and follows moves. */
static void arm64_pointer_call(struct scan *scan, uint32_t at, struct kernel_call call,
			       unsigned number)
{
	while (at && call.slot_count < CALL_SLOTS) {
		uint32_t word = int32_at(scan->bytes + (at -= 4));

		if ((word & 0xffe0ffff) == (0xaa0003e0 | number) && !call.slot_count)
			number = word >> 16 & 31;
		else if ((word & 0xffc0001f) == (0xf9400000 | number) && (word >> 5 & 31) != 31)
			call.slots[call.slot_count++] = (word >> 10 & 0xfff) * 8;
	}
	vector_push(&scan->calls, call);
}

static void arm64_scan(struct scan *scan, uint32_t at)
{
	uint64_t pages[32] = {};

	for (; at < scan->size; at += 4) {
		uint32_t word = int32_at(scan->bytes + at), source = word >> 5 & 31;
		struct instruction branch = { .address = scan->start + at };

		arm64_flow(word, &branch);

		struct kernel_call call = { branch.flow == FLOW_CALL ? KERNEL_CALL
								     : KERNEL_TAIL_CALL,
					    .next = branch.address + 4 };

		if (branch.target && (call.callee = callee_find(scan, branch.target)))
			vector_push(&scan->calls, call);
		else if (!branch.target &&
			 (branch.flow == FLOW_CALL || branch.flow == FLOW_INDIRECT))
			arm64_pointer_call(scan, at, call, source);
		else if ((word & 0x9f000000) == 0x90000000) /* adrp */
			pages[word & 31] = arm64_page(word, branch.address);
		else if ((word & 0xffc00000) == 0x91000000 && pages[source]) /* add */
			reference_add(scan, call.next, pages[source] + (word >> 10 & 0xfff));
	}
}

/* The hook is `mov x9, x30` and then a nop or a call. */
static uint32_t arm64_prologue(struct scan *scan)
{
	struct kernel_function *function = scan->function;

	function->has_landing_pad = (uint32_t)int32_at(function->bytes) == 0xd503245f;

	uint32_t at = function->has_landing_pad ? 4 : 0;

	function->has_hook = (uint32_t)int32_at(function->bytes + at) == 0xaa1e03e9;
	return function->has_hook ? at + 8 : 0;
}

/* Code that cannot be read, as of a module that has gone, is empty. */
static void scan_load(struct scan *scan, const struct kernel_symbol *symbol)
{
	uint64_t size = MIN(kallsyms_size(scan->code->kallsyms, symbol) ?: LAST_FUNCTION_SIZE,
			    FUNCTION_SIZE_MAX);
	uint8_t *bytes = arena_alloc(&scan->code->arena, size + PADDING);

	scan->bytes = bytes;
	scan->start = symbol->address;
	scan->size = kernel_code_read(scan->code, symbol->address, bytes, size) ? size : 0;
}

struct kernel_function *kernel_function_read(struct kernel_code *code,
					     struct kernel_function *function)
{
	struct scan scan = { code, .function = function };
	bool is_x86 = arch.abi == ABI_X86_64;

	if (function->is_read)
		return function;
	scan_load(&scan, function->symbol);
	function->bytes = scan.bytes;
	function->size = scan.size;
	(is_x86 ? x86_scan : arm64_scan)(&scan, (is_x86 ? x86_prologue : arm64_prologue)(&scan));
	if (scan.cold) {
		map_put(&code->functions, scan.cold->address, function);
		scan_load(&scan, scan.cold);
		(is_x86 ? x86_scan : arm64_scan)(&scan, 0);
	}
	function->calls = scan.calls.count ? vector_keep(&scan.calls, &code->arena) : NULL;
	function->call_count = scan.calls.count;
	function->is_read = true;
	vector_free(&scan.calls);
	return function;
}
