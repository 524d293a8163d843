/* The bpf() system call, and what its failures mean. */
#include "loader/kernel.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "bpf/config.h"

#define ENOTSUPP 524 /* the kernel's own, which leaks out of bpf() */
#define FIRST_USER_NAMESPACE_INODE 0xEFFFFFFDU
#define SMALL_FILE_MAX 65536

int kernel_bpf(enum bpf_cmd command, void *attributes, size_t size)
{
	long result;

	/* The verifier gives up with EAGAIN when a signal is pending. */
	do
		result = syscall(SYS_bpf, command, attributes, size);
	while (result < 0 && (errno == EINTR || (errno == EAGAIN && command == BPF_PROG_LOAD)));
	return result < 0 ? -errno : (int)result;
}

void kernel_object_name(char out[BPF_OBJ_NAME_LEN], const char *name)
{
	char *next = stpcpy(out, "sonde_");

	for (; *name && next < out + BPF_OBJ_NAME_LEN - 1; name++)
		*next++ = isalnum((unsigned char)*name) ? *name : '_';
	*next = '\0';
}

bool capability_held(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

struct sonde_error *error_kernel(int number, const char *format, ...)
{
	struct rlimit files;
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *what = memory_vprintf(format, arguments);
	va_end(arguments);

	struct sonde_error *error =
		error_errno(number == ENOTSUPP ? EOPNOTSUPP : number, "%s", what);

	if (error->number == EOPNOTSUPP)
		error->code = ERROR_UNSUPPORTED;
	if (number == EMFILE && !getrlimit(RLIMIT_NOFILE, &files))
		return error_suffix(error, "the limit is %ju: raise it with 'ulimit -n'",
				    (uintmax_t)files.rlim_cur);
	if (error->code != ERROR_PERMISSION)
		return error;
	if (!capability_held(CAP_SYS_ADMIN))
		return error_suffix(error, "this kernel wants CAP_SYS_ADMIN for that: use sudo");
	return error_suffix(error, "lockdown, a seccomp filter or a security module forbids it");
}

struct sonde_error *error_lockdown(void)
{
	return error_new(ERROR_PERMISSION,
			 "the kernel is locked down, and lets no program read its memory; "
			 "boot with lockdown=integrity, or without lockdown");
}

/* The text of a file of sysfs, or "" if it is not there. */
static const char *small_file_text(const char *path, struct buffer *text)
{
	error_free(file_read(AT_FDCWD, path, SMALL_FILE_MAX, text));
	return buffer_string(text);
}

struct sonde_error *privilege_check(void)
{
	AUTO_BUFFER struct buffer text = {};
	bool admin = capability_held(CAP_SYS_ADMIN);
	bool bpf = admin || capability_held(CAP_BPF);
	bool perfmon = admin || capability_held(CAP_PERFMON);
	struct stat namespace;

	if (!bpf || !perfmon)
		return error_new(ERROR_PERMISSION,
				 "tracing needs root: this process lacks %s%s%s; run it with sudo, "
				 "or grant what it lacks",
				 bpf ? "" : "CAP_BPF", bpf || perfmon ? "" : " and ",
				 perfmon ? "" : "CAP_PERFMON");
	if (!stat("/proc/self/ns/user", &namespace) &&
	    namespace.st_ino != FIRST_USER_NAMESPACE_INODE)
		return error_new(
			ERROR_PERMISSION,
			"capabilities in a user namespace do not count for tracing; run "
			"sonde on the host, or in a container that shares the host's users");
	if (strstr(small_file_text("/sys/kernel/security/lockdown", &text), "[confidentiality]"))
		return error_lockdown();
	return NULL;
}

static bool cpu_number_next(const char **text, uint32_t *number)
{
	char *end;

	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;

	unsigned long value = strtoul(*text, &end, 10);

	*number = MIN(value, (unsigned long)INT32_MAX);
	*text = end + strspn(end, " \n");
	return true;
}

bool cpu_list_next(const char **list, uint32_t *first, uint32_t *last)
{
	const char *text = *list;

	if (!cpu_number_next(&text, first))
		return false;
	*last = *first;
	if (*text == '-') {
		text++;
		if (!cpu_number_next(&text, last) || *last < *first)
			return false;
	}
	if (*text && *text != ',')
		return false;
	*list = text + (*text == ',');
	return true;
}

/* sysconf() counts CPUs, which is too few where their numbers have gaps. */
uint32_t cpus_possible(void)
{
	AUTO_BUFFER struct buffer text = {};
	const char *list = small_file_text("/sys/devices/system/cpu/possible", &text);
	uint32_t first, last, end = 0;

	while (cpu_list_next(&list, &first, &last))
		end = last + 1;
	return end ?: (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
}

uint32_t cpus_online(void)
{
	return MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void cpus_seat(struct cpu_state *cpus, uint32_t count)
{
	AUTO_BUFFER struct buffer text = {};
	const char *list = small_file_text("/sys/devices/system/cpu/online", &text);
	uint32_t seats = cpus_online(), taken = 0, first, last;

	for (uint32_t cpu = 0; cpu < count; cpu++)
		cpus[cpu].seat = cpu % seats;
	while (cpu_list_next(&list, &first, &last))
		for (; first <= last && first < count; first++)
			cpus[first].seat = taken++ % seats;
}
