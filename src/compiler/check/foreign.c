/* The built-ins of bpftrace, bcc, DTrace, SystemTap and ftrace, and what stands for them here. */
#include "compiler/check/foreign.h"

#include <string.h>

#include "base/macros.h"

/* Each of `names` has a space on both sides. */
struct advice {
	const char *names, *text;
};

#define IDS "the thread's id is $pid and the process's is $tgid, as in the kernel"
#define COMM "the thread's name is $comm"
#define TIME "-T and --timestamp show an event's time, and $latency is a call's duration"
#define KERNEL_STACK "-K prints the kernel's stack, and $kstack is a key for an aggregate"
#define USER_STACK "-U prints the user stack, and $ustack is a key for an aggregate"

static const struct advice name_advice[] = {
	{ " tid pid tgid vtid vpid common_pid ", IDS },
	{ " comm execname procname ", COMM },
	{ " uid ", "the user's id is $uid" },
	{ " gid ", "the group's id is $gid" },
	{ " cpu common_cpu ", "the CPU's number is $cpu" },
	{ " ppid ", "the parent's id is $task->real_parent->tgid" },
	{ " curtask current curthread ", "the running task is $task" },
	{ " nsecs elapsed timestamp walltimestamp ", TIME },
	{ " latency duration ", "a call's duration is $latency, in a return probe" },
	{ " kstack stack ", KERNEL_STACK },
	{ " ustack ", USER_STACK },
	{ " retval return ret ", "the result is retval, in a return probe" },
	{ " errno ", "a system call that fails has the negative error number in retval" },
	{ " func probe probefunc ",
	  "every event and every aggregate shows its function by itself" },
	{ " args ", "only a tracepoint has args; a parameter goes by its bare name, or as argN" },
	{ " count ", "count() counts the hits" },
	{ " arg0 ", "arguments count from 1, so the first is arg1" },
	{ " arg1 arg2 arg3 arg4 arg5 arg6 ", "an argument is written without the '$'" },
};

static const struct advice function_advice[] = {
	{ " printf print println bpf_trace_printk ",
	  "write the format and its values bare, as in 'TARGET \"%d\", arg1'" },
	{ " copyinstr user_string kernel_string ", "str(p) is the string at p" },
	{ " strcmp strncmp strcontains strstr ",
	  "test a string with p == \"text\" or p ~ \"*text*\"" },
	{ " ksym usym ", "the formats %K and %U print a kernel's and a program's symbol" },
	{ " quantize hist_log ", "hist(x) has a bucket for each power of two" },
	{ " pid tid bpf_get_current_pid_tgid ", IDS },
	{ " execname ", COMM },
	{ " nsecs time bpf_ktime_get_ns gettimeofday_ns ", TIME },
	{ " kstack stack backtrace ", KERNEL_STACK },
	{ " ustack ubacktrace ", USER_STACK },
	{ " uptr kptr ", "the address itself tells user memory from the kernel's" },
};

static const char *advice_find(const struct advice *rows, size_t count, const char *name)
{
	size_t length = strlen(name);

	for (const struct advice *row = rows; length && row < rows + count; row++)
		for (const char *at = row->names; (at = strstr(at, name)); at++)
			if (at[-1] == ' ' && at[length] == ' ')
				return row->text;
	return NULL;
}

const char *foreign_name_advice(const char *name)
{
	return advice_find(name_advice, ARRAY_SIZE(name_advice), name + (name[0] == '$'));
}

const char *foreign_function_advice(const char *name)
{
	return advice_find(function_advice, ARRAY_SIZE(function_advice), name);
}
