/* Finds whom the threads of a look wait for, by the calls that they sleep in. */
#include "sources/syscalls/table/lookup.h"
#include "sources/threads/look.h"

static const struct {
	const char *call;
	void (*find)(struct look *look, struct thread *thread);
} finders[] = {
	{ "futex", futex_wait_find },	 { "futex_time64", futex_wait_find },
	{ "read", read_wait_find },	 { "readv", read_wait_find },
	{ "preadv2", read_wait_find },	 { "recvfrom", read_wait_find },
	{ "recvmsg", read_wait_find },	 { "recvmmsg", read_wait_find },
	{ "write", write_wait_find },	 { "writev", write_wait_find },
	{ "pwritev2", write_wait_find }, { "sendto", write_wait_find },
	{ "sendmsg", write_wait_find },	 { "sendmmsg", write_wait_find },
	{ "sendfile", write_wait_find }, { "sendfile64", write_wait_find },
	{ "flock", flock_wait_find },	 { "fcntl", fcntl_wait_find },
	{ "fcntl64", fcntl_wait_find },	 { "wait4", wait4_wait_find },
	{ "waitpid", wait4_wait_find },	 { "waitid", waitid_wait_find },
	{ "vfork", vfork_wait_find },	 { "clone", vfork_wait_find },
	{ "clone3", vfork_wait_find },
};

static const char *call_name_of(struct look *look, struct thread *thread)
{
	const struct sleeper *seen = &thread->seen;
	struct syscall call;

	if (!seen->in_call ||
	    !syscall_by_number(seen->is_compat ? ABI_COMPAT : ABI_NATIVE, seen->number, &call))
		return "";
	/* A timed wait goes on under this name once it has been stopped, with its old arguments. */
	if (!strcmp(call.name, "restart_syscall") && thread->record &&
	    thread_is_within(look, thread, THREAD_KERNEL_STACK, "futex_wait"))
		return "futex";
	return call.name;
}

static void wait_find(struct look *look, struct thread *thread)
{
	const char *call = call_name_of(look, thread);

	if (thread->is_target && thread->activity == ACTIVITY_DISK)
		thread->frozen_fs = frozen_fs_find(look, thread);
	for (size_t i = 0; i < ARRAY_SIZE(finders); i++)
		if (!strcmp(call, finders[i].call))
			finders[i].find(look, thread);
	/*
	 * The finders of futexes read the word again. Of other calls, nobody knows what came since.
	 */
	thread->wait.is_open |= thread->is_interrupted && !thread->wait.owner;
}

struct sonde_error *waits_find(struct look *look)
{
	for (size_t first = 0, end; first < look->threads.count; first = end) {
		for (end = first; end < look->threads.count; end++)
			wait_find(look, look->threads.items[end]);
		TRY(file_users_find(look, first));

		/* Another process matters only if the wait could be part of a deadlock. */
		for (size_t i = first; i < end; i++) {
			const struct wait *wait = &look->threads.items[i]->wait;

			if (!wait->is_open && !wait->is_timed)
				vector_for_each(pid, &wait->pids)
					look_process(look, *pid);
		}
	}
	return NULL;
}
