/*
 * Tells who has the other end of a thread's pipe or local socket, or the file lock that it wants.
 */
#include <fcntl.h>
#include <linux/btf.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.h"
#include "loader/iterator.h"
#include "loader/loader.h"
#include "loader/maps.h"
#include "sources/threads/look.h"
#include "types/btf_peek.h"

#define FMODE_READ 0x1
#define FMODE_WRITE 0x2
#define COMPAT_SETLKW64 14

/* Starts a wait on the descriptor in the call's first argument. False if it has been closed. */
static bool file_wait_start(struct look *look, const struct thread *thread, struct wait *wait)
{
	const struct path_offsets *at = &look->observer->path_at;
	uint32_t fd = thread->seen.arguments[0];
	uint64_t files = kernel_word(look, thread, thread->seen.task + at->task_files);
	uint64_t table = kernel_word(look, thread, files + at->files_table);
	AUTO_FREE char *link = memory_printf("/proc/%u/fd/%u", thread->seen.tid, fd);
	char path[PATH_MAX];
	ssize_t size = readlink(link, path, sizeof(path));

	if (size <= 0)
		return false;
	wait->path = arena_strndup(&look->arena, path, size);
	wait->file = kernel_word(look, thread,
				 kernel_word(look, thread, table + at->table_files) + 8ULL * fd);
	wait->inode = kernel_word(look, thread, wait->file + look->observer->at.file_inode);
	return wait->inode;
}

/* Turns the wait to the inode of the socket's peer, or to none. */
static void socket_peer_find(const struct look *look, const struct thread *thread, bool writes,
			     struct wait *wait)
{
	const struct wait_offsets *at = &look->observer->at;
	uint64_t socket = kernel_word(look, thread, wait->file + at->file_private);
	uint64_t sock = kernel_word(look, thread, socket + at->socket_sock);
	uint32_t timeout = writes ? at->sock_send_timeout : at->sock_receive_timeout;
	const uint32_t way[] = { at->unix_peer, at->sock_socket, at->socket_file, at->file_inode };

	wait->is_timed = kernel_word(look, thread, sock + timeout) != INT64_MAX;
	wait->inode = 0;
	if (!at->unix_peer ||
	    kernel_integer(look, thread, sock + at->sock_family, sizeof(sa_family_t)) != AF_UNIX)
		return;
	wait->inode = sock;
	for (size_t i = 0; i < ARRAY_SIZE(way) && wait->inode; i++)
		wait->inode = kernel_word(look, thread, wait->inode + way[i]);
}

static void stream_wait_find(struct look *look, struct thread *thread, bool writes)
{
	struct wait wait = { .type = writes ? "write" : "read", .mode = FMODE_READ | FMODE_WRITE };

	/* Such a sleep is one for memory, or for another user of the file. */
	if (thread->activity == ACTIVITY_DISK || !file_wait_start(look, thread, &wait))
		return;

	mode_t mode = kernel_integer(look, thread, wait.inode + look->observer->at.inode_mode,
				     sizeof(uint16_t));

	if (S_ISFIFO(mode)) {
		wait.kind = "pipe";
		wait.mode = writes ? FMODE_READ : FMODE_WRITE;
		/* Anybody can open one that has a name. */
		wait.is_open = !starts_with(wait.path, "pipe:");
	} else if (S_ISSOCK(mode)) {
		AUTO_BUFFER struct buffer name = {};

		buffer_add_string(&name, wait.path);
		call_decoder_name_socket(look->observer->decoder, &thread->seen,
					 (int)thread->seen.arguments[0], &name);
		wait.kind = "socket";
		wait.path = arena_strdup(&look->arena, buffer_string(&name));
		socket_peer_find(look, thread, writes, &wait);
	}
	if (wait.kind)
		thread->wait = wait;
}

void read_wait_find(struct look *look, struct thread *thread)
{
	stream_wait_find(look, thread, false);
}

void write_wait_find(struct look *look, struct thread *thread)
{
	stream_wait_find(look, thread, true);
}

void flock_wait_find(struct look *look, struct thread *thread)
{
	struct wait wait = { "file-lock", "flock",
			     .lock = { LOCK_FLOCK, thread->seen.arguments[1] & LOCK_EX, 0,
				       INT64_MAX } };

	if (thread->seen.arguments[1] & (LOCK_SH | LOCK_EX) && file_wait_start(look, thread, &wait))
		thread->wait = wait;
}

/*
 * i386 packs struct flock, whose offsets have 32 bits for F_SETLKW and 64 for the other commands.
 */
static bool request_read(const struct look *look, const struct thread *thread, int command,
			 struct flock *request)
{
	uint64_t address = thread->seen.arguments[2];
	int32_t narrow[2];

	if (!thread->seen.is_compat)
		return thread_read(look, thread, address, request, sizeof(*request));
	if (!thread_read(look, thread, address, request, 2 * sizeof(short)))
		return false;
	address += 2 * sizeof(short);
	if (command != F_SETLKW)
		return thread_read(look, thread, address, &request->l_start, sizeof(off_t)) &&
		       thread_read(look, thread, address + 8, &request->l_len, sizeof(off_t));
	if (!thread_read(look, thread, address, narrow, sizeof(narrow)))
		return false;
	request->l_start = narrow[0];
	request->l_len = narrow[1];
	return true;
}

/*
 * Parses what follows the number in a line of /proc/locks: "POSIX ADVISORY READ 7 08:01:9 0 EOF".
 */
static bool lock_parse(const char *line, struct file_lock *lock)
{
	char kind[16], type[16], first[24], last[24];

	if (sscanf(line, "%15s %*s %15s %*s %*s %23s %23s", kind, type, first, last) != 4)
		return false;
	if (!strcmp(kind, "FLOCK"))
		lock->kind = LOCK_FLOCK;
	else if (!strcmp(kind, "POSIX"))
		lock->kind = LOCK_POSIX;
	else if (!strcmp(kind, "OFDLCK"))
		lock->kind = LOCK_OFD;
	else
		return false;
	lock->is_exclusive = !strcmp(type, "WRITE");
	lock->first = strtoll(first, NULL, 10);
	lock->last = strcmp(last, "EOF") ? strtoll(last, NULL, 10) : INT64_MAX;
	return true;
}

/* Whether the kernel lists a blocked request for just this range. */
static bool request_is_listed(const struct file_lock *request)
{
	AUTO_FCLOSE FILE *locks = fopen("/proc/locks", "re");
	struct file_lock listed;
	char line[256];

	while (locks && fgets(line, sizeof(line), locks)) {
		const char *arrow = strstr(line, "->");

		if (arrow && lock_parse(arrow + 2, &listed) && listed.kind == request->kind &&
		    listed.first == request->first && listed.last == request->last)
			return true;
	}
	return false;
}

void fcntl_wait_find(struct look *look, struct thread *thread)
{
	const struct wait_offsets *at = &look->observer->at;
	int command = (int)thread->seen.arguments[1];
	bool is_ofd = command == F_OFD_SETLKW;
	struct wait wait = { "file-lock", .type = is_ofd ? "ofd" : "posix" };
	struct flock request;

	if ((!is_ofd && command != F_SETLKW && command != COMPAT_SETLKW64) ||
	    !request_read(look, thread, command, &request) || !file_wait_start(look, thread, &wait))
		return;

	uint64_t start = request.l_start, length = request.l_len;

	if (request.l_whence == SEEK_CUR)
		start += kernel_word(look, thread, wait.file + at->file_position);
	else if (request.l_whence == SEEK_END)
		start += kernel_word(look, thread, wait.inode + at->inode_size);
	wait.lock = (struct file_lock){ is_ofd ? LOCK_OFD : LOCK_POSIX, request.l_type == F_WRLCK,
					(int64_t)start, (int64_t)(start + length - 1) };
	if (request.l_len < 0) {
		wait.lock.first = (int64_t)(start + length);
		wait.lock.last = (int64_t)(start - 1);
	} else if (!length) {
		wait.lock.last = INT64_MAX;
	}
	/* The position or the size may have changed since the call began. */
	if (request.l_whence != SEEK_SET && !request_is_listed(&wait.lock))
		wait.inode = 0;
	thread->wait = wait;
}

static bool lock_blocks(const struct file_lock *held, const struct descriptor *holder,
			const struct thread *thread)
{
	const struct file_lock *wanted = &thread->wait.lock;

	if ((held->kind == LOCK_FLOCK) != (wanted->kind == LOCK_FLOCK) ||
	    (!held->is_exclusive && !wanted->is_exclusive) || held->last < wanted->first ||
	    held->first > wanted->last)
		return false;
	if (held->kind != wanted->kind)
		return true;
	/* A POSIX lock belongs to a process, and the others to an open file. */
	return held->kind == LOCK_POSIX ? holder->pid != thread->seen.pid
					: holder->file != thread->wait.file;
}

/*
 * /proc/locks names whoever took a lock, who may have passed it on and exited. The information of
 * a descriptor has the locks that it holds now. `texts` keeps that for the next thread.
 */
static bool descriptor_blocks(struct look *look, struct map *texts, const struct descriptor *holder,
			      const struct thread *thread)
{
	static const char key[] = "\nlock:";
	const char *text = map_get(texts, (uintptr_t)holder);
	struct file_lock held;

	if (!text) {
		AUTO_BUFFER struct buffer read = {};

		error_free(process_file_read(&read, (int)holder->tid, "fdinfo/%u", holder->fd));
		text = arena_strdup(&look->arena, buffer_string(&read));
		map_put(texts, (uintptr_t)holder, (void *)text);
	}
	while ((text = strstr(text, key)) && (text = strchr(text + strlen(key), ':')))
		if (lock_parse(++text, &held) && lock_blocks(&held, holder, thread))
			return true;
	return false;
}

static struct sonde_error *descriptors_list(struct observer *observer, const struct map *inodes,
					    struct buffer *out)
{
	extern const struct bpf_image descriptors_bpf_image;
	static const struct bpf_image *const images[] = { &descriptors_bpf_image, NULL };
	struct loader *loader = tracer_loader(observer->tracer);
	struct map_spec set = { "wanted_inodes", BPF_MAP_TYPE_HASH, sizeof(uint64_t), 1,
				.entries = inodes->count };
	AUTO_CLOSE int wanted = -1, offsets = -1, program = -1, link = -1;

	TRY(kernel_map_new(&set, &wanted));
	TRY(frozen_map_new("wait_offsets", &observer->at, sizeof(observer->at), &offsets));
	map_for_each(inode, inodes) {
		union bpf_attr attributes;

		memset(&attributes, 0, sizeof(attributes));
		attributes.map_fd = wanted;
		attributes.key = attributes.value = POINTER(&inode->key);

		int result = KERNEL_BPF(BPF_MAP_UPDATE_ELEM, &attributes);

		if (result < 0)
			return error_kernel(-result, "cannot look for the users of a file");
	}

	const struct binding bindings[] = { { "wanted_inodes", wanted, .is_data = false },
					    { "wait_offsets", offsets, .is_data = true } };
	struct program_spec spec = {
		.name = "files",
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = BPF_TRACE_ITER,
		.attach_btf_id = btf_peek_id(loader->btf, BTF_KIND_FUNC, "bpf_iter_task_file"),
		.entry = "descriptors_iterate",
		.images = images,
		.bindings = bindings,
		.binding_count = ARRAY_SIZE(bindings),
	};

	TRY(program_load(loader, &spec, &program));
	TRY(iterator_attach(program, 0, &link));
	return iterator_run(link, out);
}

static void users_select(struct look *look, struct thread *thread, const struct buffer *listed,
			 struct map *texts)
{
	const struct descriptor *users = (const struct descriptor *)listed->bytes;
	struct wait *wait = &thread->wait;
	bool is_own = false;

	for (size_t i = 0; wait->inode && i < listed->size / sizeof(*users); i++) {
		const struct descriptor *user = &users[i];

		if (user->inode != wait->inode ||
		    !(wait->mode ? user->mode & wait->mode
				 : descriptor_blocks(look, texts, user, thread)))
			continue;
		if (!user->pid)
			wait->is_open = true;
		else if (user->pid == thread->seen.pid)
			is_own = true;
		else if (!ids_have(&wait->pids, (int)user->pid))
			vector_push(&wait->pids, (int)user->pid);
	}
	if (is_own)
		vector_push(&wait->pids, (int)thread->seen.pid);
}

struct sonde_error *file_users_find(struct look *look, size_t first)
{
	AUTO_MAP struct map inodes = {}, texts = {};
	AUTO_BUFFER struct buffer listed = {};

	for (size_t i = first; i < look->threads.count; i++)
		if (look->threads.items[i]->wait.inode)
			map_put(&inodes, look->threads.items[i]->wait.inode, look);
	if (!inodes.count)
		return NULL;
	TRY(descriptors_list(look->observer, &inodes, &listed));
	for (size_t i = first; i < look->threads.count; i++)
		users_select(look, look->threads.items[i], &listed, &texts);
	return NULL;
}
