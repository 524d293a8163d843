/* Tells which children a thread waits for. */
#include <sys/wait.h>

#include "sources/threads/look.h"

#define ID_PIDFD 3

static void kin_list(struct look *look)
{
	AUTO_VECTOR id_vector pids = {};
	AUTO_BUFFER struct buffer text = {};

	processes_list(&pids);
	vector_for_each(pid, &pids) {
		AUTO_ERROR struct sonde_error *gone = process_file_read(&text, *pid, "status");
		const char *line = gone ? NULL : strstr(buffer_string(&text), "\nPPid:");

		if (line)
			vector_push(&look->kin,
				    (struct kin){ *pid, (int)strtol(line + strlen("\nPPid:"), NULL,
								    10) });
	}
}

void children_list(struct look *look, const struct thread *thread, id_vector *pids)
{
	if (!look->kin.count)
		kin_list(look);
	vector_for_each(kin, &look->kin)
		if (kin->parent == (int)thread->seen.pid)
			vector_push(pids, kin->pid);
}

static int pidfd_process(const struct thread *thread, int fd)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(process_file_read(&text, (int)thread->seen.tid, "fdinfo/%d", fd));

	const char *line = strstr(buffer_string(&text), "\nPid:");

	return line ? (int)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

/* `type` and `id` are as waitid() takes them. */
static void child_wait_find(struct look *look, struct thread *thread, int type, int id)
{
	AUTO_VECTOR id_vector children = {};
	int tid = (int)thread->seen.tid, depth = namespace_depth(tid);
	uint64_t tracees = thread->seen.task + look->observer->at.task_tracees;

	/* A debugger hears from its tracees too, and at their every stop. */
	thread->wait =
		(struct wait){ "child", .is_open = kernel_word(look, thread, tracees) != tracees };
	if (type == ID_PIDFD)
		id = pidfd_process(thread, id);
	else if (type == P_PGID && !id)
		id = namespace_id(tid, "NSpgid", depth = 0);
	children_list(look, thread, &children);
	vector_for_each(child, &children)
		if (type == P_ALL || id == namespace_id(*child, type == P_PGID ? "NSpgid" : "NSpid",
							type == ID_PIDFD ? 0 : depth))
			vector_push(&thread->wait.pids, *child);
}

void wait4_wait_find(struct look *look, struct thread *thread)
{
	int id = (int)thread->seen.arguments[0];

	if (id > 0)
		child_wait_find(look, thread, P_PID, id);
	else if (id != INT32_MIN)
		child_wait_find(look, thread, id == -1 ? P_ALL : P_PGID, -id);
}

void waitid_wait_find(struct look *look, struct thread *thread)
{
	child_wait_find(look, thread, (int)thread->seen.arguments[0],
			(int)thread->seen.arguments[1]);
}

/* The parent sleeps for as long as the child runs in its memory. */
void vfork_wait_find(struct look *look, struct thread *thread)
{
	AUTO_VECTOR id_vector children = {};
	uint32_t at = look->observer->at.task_mm;
	uint64_t memory = kernel_word(look, thread, thread->seen.task + at);

	children_list(look, thread, &children);
	vector_for_each(pid, &children) {
		const struct thread *child = look_thread(look, *pid);

		if (child && memory && kernel_word(look, child, child->seen.task + at) == memory) {
			thread->wait.kind = "child";
			vector_push(&thread->wait.pids, *pid);
		}
	}
}
