/*
 * Tells whom a thread waits for on a futex. The kernel knows only the owner of one that inherits
 * priority, and which word it clears when a thread exits. Any other owner is glibc's knowledge: it
 * is believed only if glibc made the call, and every member of the lock agrees with the call.
 */
#include <linux/futex.h>

#include "arch/arch.h"
#include "base/text.h"
#include "sources/threads/look.h"
#include "symbols/mappings.h"

/* The bits of a mutex's `kind`. */
#define KIND_TYPE 0x3
#define KIND_ROBUST 0x10
#define KIND_INHERITS 0x20
#define KIND_PROTECTS 0x40
#define KIND_SHARED 0x80
#define KIND_ELISION 0x300

enum {
	TYPE_NORMAL,
	TYPE_RECURSIVE,
	TYPE_ERROR_CHECKING,
	TYPE_ADAPTIVE
};

#define LOCK_CONTENDED 2
#define LOCK_CEILING 0xfff80000U
#define OWNER_INCONSISTENT 0x7fffffffU /* it took over from a robust mutex's dead owner */

/* glibc's 64-bit struct __pthread_mutex_s. */
struct glibc_mutex {
	uint32_t lock, count, owner, users, kind, spins;
	uint64_t list[2];
};

/* How glibc's 64-bit struct __pthread_rwlock_arch_t starts. */
struct glibc_rwlock {
	uint32_t readers, writers, phase_futex, writers_futex, pads[2], writer, shared;
};

#define RWLOCK_WRITTEN 3 /* in `readers`: a write phase, and a writer has the lock */
#define RWLOCK_AWAITED 3 /* in either futex: taken, and somebody sleeps on it */

struct futex_call {
	uint64_t address;
	uint32_t command, value;
	bool is_private;
};

/* The frames that a C library's own functions can take up at the top of a stack. */
#define LIBRARY_DEPTH 6

/* The bytes at the top of a stack that glibc's frames take when it parks a thread. */
#define PARKED_FRAMES_SIZE 192
#define CHAIN_LENGTH_MAX 1024 /* the default of kernel.max_lock_depth */

static struct futex_call futex_call_of(const struct thread *thread)
{
	const __u64 *arguments = thread->seen.arguments;

	return (struct futex_call){ arguments[0], arguments[1] & FUTEX_CMD_MASK, arguments[2],
				    .is_private = arguments[1] & FUTEX_PRIVATE_FLAG };
}

static bool is_glibc(const char *path)
{
	return path && (starts_with(basename(path), "libc.so.6") ||
			starts_with(basename(path), "libc-2.") ||
			starts_with(basename(path), "libpthread"));
}

static bool name_has(const struct frame *frame, const char *const *parts)
{
	for (; frame->symbol && *parts; parts++)
		if (strstr(frame->symbol, *parts))
			return true;
	return false;
}

/* Whether the call came through syscall(3), which a stripped static program has no name for. */
static bool is_in_syscall_function(const struct look *look, const struct thread *thread)
{
#ifdef __x86_64__
	static const uint8_t ending[] = { 0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05 };
#else
	static const uint32_t ending[] = { 0xaa0703e6, 0xd4000001 };
#endif
	uint64_t next = thread->seen.registers[arch.registers[arch.program_counter].offset / 8];
	uint8_t code[sizeof(ending)];

	return thread_read(look, thread, next - sizeof(code), code, sizeof(code)) &&
	       !memcmp(code, ending, sizeof(code));
}

enum caller {
	CALLER_OTHER,
	CALLER_GLIBC,	    /* or code with no names, in a program that may have glibc built in */
	CALLER_GLIBC_MUTEX, /* by name */
};

static enum caller caller_find(struct look *look, struct thread *thread,
			       const struct futex_call *call)
{
	static const char *const lockers[] = { "pthread_mutex_", NULL };
	static const char *const waiters[] = { "lll_lock_wait",	 "futex_abstimed_wait", "_cancel",
					       "pthread_mutex_", "pthread_rwlock_",	NULL };
	static const char *const others[] = { "pthread_cond_", "sem_wait", "sem_timedwait",
					      "sem_clockwait", NULL };
	bool is_own = false, may_be_own = false, has_library = false, locks = false;

	if (!thread->record && (!thread_capture(look, thread) || !thread->seen.in_call ||
				thread->seen.arguments[0] != call->address))
		return CALLER_OTHER;

	struct frames frames = thread_frames(look, thread, THREAD_USER_STACK);
	struct frame frame;

	for (int depth = 0; frames_next(&frames, &frame);) {
		if (frame.is_inlined)
			continue;
		if (!depth) {
			is_own = is_glibc(frame.module) || name_has(&frame, waiters);
			may_be_own = !frame.symbol && frame.module;
		}
		/* A condition variable takes its mutex back with a plain FUTEX_WAIT. */
		if (depth < LIBRARY_DEPTH && !locks && call->command == FUTEX_WAIT_BITSET &&
		    name_has(&frame, others))
			return CALLER_OTHER;
		locks |= depth++ < LIBRARY_DEPTH && name_has(&frame, lockers);
		has_library |= is_glibc(frame.module);
	}
	if ((!is_own && (!may_be_own || has_library)) || is_in_syscall_function(look, thread))
		return CALLER_OTHER;
	return locks ? CALLER_GLIBC_MUTEX : CALLER_GLIBC;
}

/* Whether the other thread's process has mapped the file that holds the thread's futex. */
static bool shares_futex(const struct thread *thread, const struct thread *other, uint64_t address)
{
	AUTO_VECTOR mapping_vector ours = {};
	AUTO_VECTOR mapping_vector theirs = {};

	error_free(mappings_read((int)thread->seen.tid, &ours));
	error_free(mappings_read((int)other->seen.tid, &theirs));
	vector_for_each(own, &ours) {
		if (address < own->start || address >= own->end || !own->inode)
			continue;
		vector_for_each(mapping, &theirs)
			if (mapping->inode == own->inode && mapping->device == own->device)
				return true;
	}
	return false;
}

static struct thread *owner_find(struct look *look, const struct thread *thread,
				 const struct futex_call *call, uint32_t id)
{
	struct thread *owner = map_get(&look_process(look, (int)thread->seen.pid)->by_inner_id, id);

	/* It may be of another process, or younger than the list of this one's threads. */
	owner = owner ?: namespace_thread_find(look, thread, (int)id);
	if (!owner || owner->activity == ACTIVITY_ZOMBIE)
		return NULL;
	if (owner->seen.pid == thread->seen.pid)
		return owner;
	return !call->is_private && shares_futex(thread, owner, call->address) ? owner : NULL;
}

/* The id of the owner, if this is a locked mutex that glibc would wait for with such a call. */
static uint32_t mutex_owner(const struct glibc_mutex *mutex, const struct futex_call *call)
{
	uint32_t type = mutex->kind & KIND_TYPE, in_word = mutex->lock & FUTEX_TID_MASK;

	if (mutex->kind & ~(KIND_TYPE | KIND_ROBUST | KIND_PROTECTS | KIND_SHARED | KIND_ELISION) ||
	    mutex->lock != call->value || call->is_private == !!(mutex->kind & KIND_SHARED))
		return 0;
	if (mutex->kind & KIND_ROBUST)
		return mutex->lock & FUTEX_WAITERS && mutex->count &&
				       (mutex->owner == in_word ||
					mutex->owner == OWNER_INCONSISTENT)
			       ? in_word
			       : 0;

	bool protects = mutex->kind & KIND_PROTECTS, counts = protects || type == TYPE_RECURSIVE;

	if ((mutex->lock & ~(protects ? LOCK_CEILING : 0)) != LOCK_CONTENDED || !mutex->users ||
	    counts != !!mutex->count || mutex->list[0] || mutex->list[1] ||
	    mutex->owner >= TASK_ID_LIMIT)
		return 0;
	return mutex->owner;
}

static const char *mutex_type(uint32_t kind)
{
	static const char *const types[] = { [TYPE_RECURSIVE] = "recursive",
					     [TYPE_ERROR_CHECKING] = "error-checking",
					     [TYPE_ADAPTIVE] = "adaptive" };

	if (kind & (KIND_ROBUST | KIND_PROTECTS))
		return kind & KIND_ROBUST ? "robust" : "priority-protected";
	return types[kind & KIND_TYPE];
}

static uint32_t rwlock_writer(const struct look *look, const struct thread *thread,
			      const struct futex_call *call, uint64_t *address)
{
	struct glibc_rwlock lock;

	/* The lock is aligned to 8 bytes, which hold both of its futexes. */
	*address = (call->address & ~7ULL) - offsetof(struct glibc_rwlock, phase_futex);
	if (call->command != FUTEX_WAIT_BITSET || call->value != RWLOCK_AWAITED ||
	    !thread_read(look, thread, *address, &lock, sizeof(lock)))
		return 0;
	if ((call->address % 8 ? lock.writers_futex : lock.phase_futex) != call->value ||
	    (lock.readers & RWLOCK_WRITTEN) != RWLOCK_WRITTEN || lock.pads[0] || lock.pads[1] ||
	    lock.shared != !call->is_private)
		return 0;
	return lock.writer;
}

static void lock_wait_find(struct look *look, struct thread *thread, const struct futex_call *call)
{
	struct wait wait = { "mutex", .address = call->address };
	struct glibc_mutex mutex;
	uint32_t id = 0;

	if (thread_read(look, thread, call->address, &mutex, sizeof(mutex)))
		id = mutex_owner(&mutex, call);
	wait.type = id ? mutex_type(mutex.kind) : "rwlock";
	id = id ?: rwlock_writer(look, thread, call, &wait.address);

	enum caller caller = id ? caller_find(look, thread, call) : CALLER_OTHER;

	if (caller == CALLER_OTHER)
		return;
	wait.owner = owner_find(look, thread, call, id);
	wait.owner_gone = !wait.owner && call->is_private;
	if (wait.owner || caller == CALLER_GLIBC_MUTEX)
		thread->wait = wait;
}

static bool command_is_lock_pi(uint32_t command)
{
	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

/* Whether `other` waits for `thread`, through nothing but futexes that inherit priority. */
static bool inheritance_leads_to(struct look *look, const struct thread *other,
				 const struct thread *thread)
{
	for (int length = 0; other && other != thread && length < CHAIN_LENGTH_MAX; length++) {
		struct futex_call call = futex_call_of(other);
		uint32_t word;

		if (!other->seen.in_call || other->seen.number != thread->seen.number ||
		    !command_is_lock_pi(call.command) ||
		    !thread_read(look, other, call.address, &word, sizeof(word)))
			return false;
		other = owner_find(look, other, &call, word & FUTEX_TID_MASK);
	}
	return other == thread;
}

/* The owner, if this is a mutex whose lock the kernel would refuse to the thread as a deadlock. */
static struct thread *refused_owner(struct look *look, const struct thread *thread,
				    uint64_t address)
{
	struct glibc_mutex mutex;

	if (address % sizeof(uint64_t) ||
	    !thread_read(look, thread, address, &mutex, sizeof(mutex)) ||
	    (mutex.kind & ~(KIND_TYPE | KIND_ROBUST | KIND_SHARED | KIND_ELISION)) !=
		    KIND_INHERITS ||
	    mutex.lock != (mutex.owner | FUTEX_WAITERS) || !mutex.users)
		return NULL;

	struct futex_call call = { address, .is_private = !(mutex.kind & KIND_SHARED) };
	struct thread *owner = owner_find(look, thread, &call, mutex.owner);

	return owner != thread && inheritance_leads_to(look, owner, thread) ? owner : NULL;
}

/*
 * The kernel refuses a lock that would close a cycle of priority-inheriting mutexes, and glibc then
 * parks the thread for good on a zero in its own frame. The address of the mutex or of its `kind`
 * is still in a register or in those frames. It is believed only if it alone closes such a cycle.
 */
static void parked_wait_find(struct look *look, struct thread *thread,
			     const struct futex_call *call)
{
	const __u64 *registers = thread->seen.registers;
	uint64_t top = registers[arch.registers[arch.stack_pointer].offset / 8];
	uint64_t words[PARKED_FRAMES_SIZE / 8 + ARRAY_SIZE(thread->seen.registers)];
	struct wait wait = { .kind = "mutex", .type = "priority-inheriting" };

	if (call->address - top >= PARKED_FRAMES_SIZE ||
	    !thread_read(look, thread, top, words, PARKED_FRAMES_SIZE))
		return;

	/* A semaphore waits in the same way, and counts its waiters beside the zero. */
	bool may_be_semaphore = !(call->address % 8) && words[(call->address - top) / 8];

	memcpy(words + PARKED_FRAMES_SIZE / 8, registers, sizeof(thread->seen.registers));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(words); i++) {
		uint64_t address = words[i / 2] - i % 2 * offsetof(struct glibc_mutex, kind);
		struct thread *owner =
			address == wait.address ? NULL : refused_owner(look, thread, address);

		if (!owner)
			continue;
		if (wait.owner)
			return;
		wait.owner = owner;
		wait.address = address;
	}

	enum caller caller = wait.owner ? caller_find(look, thread, call) : CALLER_OTHER;

	if (caller == CALLER_GLIBC_MUTEX || (caller == CALLER_GLIBC && !may_be_semaphore))
		thread->wait = wait;
}

static bool join_find(struct look *look, struct thread *thread, const struct futex_call *call)
{
	struct process *process = look_process(look, (int)thread->seen.pid);
	void *joined = map_get(&process->by_exit_word, call->address);

	if (!joined || joined == process)
		return false;
	thread->wait = (struct wait){ "join", .owner = joined };
	return true;
}

void futex_wait_find(struct look *look, struct thread *thread)
{
	const __u64 *arguments = thread->seen.arguments;
	struct futex_call call = futex_call_of(thread);
	uint32_t word;

	if (!thread_read(look, thread, call.address, &word, sizeof(word)))
		return;
	if (command_is_lock_pi(call.command)) {
		thread->wait =
			(struct wait){ "mutex", "priority-inheriting", .address = call.address };
		thread->wait.owner = owner_find(look, thread, &call, word & FUTEX_TID_MASK);
		/* The kernel hands the lock over before its new owner wakes. */
		if (thread->wait.owner == thread)
			thread->wait.owner = NULL;
	} else if (call.command == FUTEX_WAIT_BITSET && !word && !call.value) {
		if (!arguments[3] && !thread->seen.is_compat)
			parked_wait_find(look, thread, &call);
	} else if (call.command == FUTEX_WAIT || call.command == FUTEX_WAIT_BITSET) {
		if (word && word == call.value && !join_find(look, thread, &call) &&
		    !thread->seen.is_compat)
			lock_wait_find(look, thread, &call);
	}
	thread->wait.is_timed = arguments[3];
}
