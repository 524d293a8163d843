/*
 * Threads and processes that wait in known ways. Each is named after its part, and the argument
 * chooses the scene. A part named "x" waits for the one named "x-owner", if there is one.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char bytes[1 << 20];
static const struct timespec far = { .tv_sec = 2147000000 };

struct part {
	const char *name;
	void (*act)(void *);
	void *object;
};

static void *part_play(void *argument)
{
	struct part *part = argument;

	prctl(PR_SET_NAME, part->name);
	part->act(part->object);
	for (;;)
		pause();
}

static pthread_t thread(const char *name, void (*act)(void *), void *object)
{
	struct part *part = malloc(sizeof(*part));
	pthread_t made;

	*part = (struct part){ name, act, object };
	if (pthread_create(&made, NULL, part_play, part))
		abort();
	return made;
}

static pid_t process(const char *name, void (*act)(void *), void *object)
{
	pid_t pid = fork();

	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		part_play(&(struct part){ name, act, object });
	}
	return pid;
}

static void *shared(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static pthread_mutex_t *mutex_new(int type, int protocol, int robust, int is_shared)
{
	pthread_mutex_t *mutex = shared(sizeof(*mutex));
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robust);
	pthread_mutexattr_setpshared(&attributes, is_shared);
	pthread_mutex_init(mutex, &attributes);
	return mutex;
}

static sem_t *done;
static pthread_barrier_t *both;

static void idle(void *unused)
{
}
static void lock(void *mutex)
{
	pthread_mutex_lock(mutex);
}
static void own(void *mutex)
{
	lock(mutex), sem_post(done);
}
static void own_and_exit(void *mutex)
{
	lock(mutex), pthread_exit(NULL);
}
static void lock_timed(void *mutex)
{
	pthread_mutex_timedlock(mutex, &far);
}
static void lock_read(void *rwlock)
{
	pthread_rwlock_rdlock(rwlock);
}
static void lock_write(void *rwlock)
{
	pthread_rwlock_wrlock(rwlock);
}
static void own_write(void *rwlock)
{
	lock_write(rwlock), sem_post(done);
}
static void join(void *other)
{
	pthread_join((pthread_t)other, NULL);
}
static void take(void *semaphore)
{
	sem_wait(semaphore);
}
static void imitate(void *fake)
{
	syscall(SYS_futex, fake, FUTEX_WAIT_PRIVATE, 2, NULL);
}
static void drain(void *fd)
{
	read((long)fd, bytes, 1);
}
static void fill(void *fd)
{
	write((long)fd, bytes, sizeof(bytes));
}
static void reap(void *pid)
{
	waitpid((long)pid, NULL, 0);
}
static void leave(void *unused)
{
	_exit(0);
}

static void await(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

	lock(&mutex);
	pthread_cond_wait(&condition, &mutex);
}

static void contend(const char *name, pthread_mutex_t *mutex)
{
	char *owner;

	asprintf(&owner, "%s-owner", name);
	thread(owner, own, mutex);
	sem_wait(done);
	thread(name, lock, mutex);
}

static void mutexes(void)
{
	static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
	pthread_mutex_t *plain = mutex_new(0, 0, 0, 0), *left = mutex_new(0, 0, 0, 0);
	pthread_mutex_t *between = mutex_new(0, 0, 0, 1), *fake = mutex_new(0, 0, 0, 0);
	sem_t *semaphore = shared(sizeof(sem_t));

	process("shared-owner", own, between);
	sem_wait(done);
	thread("shared", lock, between);
	contend("plain", plain);
	thread("timed", lock_timed, plain);
	contend("recursive", mutex_new(PTHREAD_MUTEX_RECURSIVE, 0, 0, 0));
	contend("checking", mutex_new(PTHREAD_MUTEX_ERRORCHECK, 0, 0, 0));
	contend("inherit", mutex_new(0, PTHREAD_PRIO_INHERIT, 0, 0));
	contend("robust", mutex_new(0, 0, PTHREAD_MUTEX_ROBUST, 0));
	thread("rwlock-owner", own_write, &rwlock);
	sem_wait(done);
	thread("reader", lock_read, &rwlock);
	thread("writer", lock_write, &rwlock);
	thread("join", join, (void *)thread("join-owner", idle, NULL));
	pthread_join(thread("gone", own_and_exit, left), NULL);
	thread("abandoned", lock, left);

	/* Every byte of it is that of a contended mutex, but the program waits on it by itself. */
	lock(fake);
	fake->__data.__lock = 2;
	thread("imitation", imitate, fake);
	sem_init(semaphore, 0, 0);
	thread("semaphore", take, semaphore);
	thread("condition", await, NULL);
}

static void range_lock(const char *path, int command, int type, int start)
{
	fcntl(open(path, O_RDWR | O_CREAT, 0600), command,
	      &(struct flock){ type, SEEK_SET, start, 10 });
}

static void want_flock(void *path)
{
	flock(open(path, O_RDWR | O_CREAT, 0600), LOCK_EX);
}
static void want_posix(void *start)
{
	range_lock("posix", F_SETLKW, F_WRLCK, (long)start);
}
static void want_ofd(void *start)
{
	range_lock("ofd", F_OFD_SETLKW, F_WRLCK, (long)start);
}
static void own_posix(void *start)
{
	want_posix(start), sem_post(done);
}
static void own_ofd(void *start)
{
	want_ofd(start), sem_post(done);
}

/* The process that took the lock is gone, and another has its descriptor. */
static void flock_pass_on(void)
{
	int fd = open("flock", O_RDWR | O_CREAT, 0600);

	if (!fork())
		_exit(flock(fd, LOCK_EX));
	wait(NULL);
	process("flock-owner", idle, NULL);
	close(fd);
}

static void connect_two(const char *name, const char *owner, void (*act)(void *), int ends[2],
			long used)
{
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(ends[used]);
		part_play(&(struct part){ owner, idle });
	}
	close(ends[!used]);
	process(name, act, (void *)(long)ends[used]);
	close(ends[used]);
}

static void files(void)
{
	int ends[2];

	flock_pass_on();
	process("flock", want_flock, "flock");
	process("posix-beside", own_posix, (void *)0);
	process("posix-owner", own_posix, (void *)20);
	process("ofd-beside", own_ofd, (void *)0);
	process("ofd-owner", own_ofd, (void *)20);
	for (int i = 0; i < 4; i++)
		sem_wait(done);
	process("posix", want_posix, (void *)25);
	process("ofd", want_ofd, (void *)25);
	pipe(ends);
	connect_two("full", "full-owner", fill, ends, 1);
	pipe(ends);
	connect_two("empty", "empty-owner", drain, ends, 0);
	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	connect_two("socket", "socket-owner", drain, ends, 0);
	process("zombie", leave, NULL);
	thread("child", reap, (void *)(long)process("child-owner", idle, NULL));
}

static void cross(void *mutexes)
{
	lock(((void **)mutexes)[0]);
	pthread_barrier_wait(both);
	lock(((void **)mutexes)[1]);
}

/* Locks second, since the kernel may refuse both of two locks that close a cycle at one moment. */
static void cross_in_turn(void *mutexes)
{
	volatile int *own_word = ((void **)mutexes)[0];

	lock(((void **)mutexes)[0]);
	pthread_barrier_wait(both);
	do
		usleep(50000);
	while (!(*own_word & FUTEX_WAITERS));
	usleep(50000);
	lock(((void **)mutexes)[1]);
}

static void cross_timed(void *mutexes)
{
	lock(((void **)mutexes)[0]);
	pthread_barrier_wait(both);
	lock_timed(((void **)mutexes)[1]);
}

static void cross_files(void *paths)
{
	want_flock(((void **)paths)[0]);
	pthread_barrier_wait(both);
	want_flock(((void **)paths)[1]);
}

static void two_mutexes(void (*second)(void *), int protocol)
{
	static void *order[3];

	order[0] = order[2] = mutex_new(0, protocol, 0, 0);
	order[1] = mutex_new(0, protocol, 0, 0);
	thread("right", second, order + 1);
	thread("behind", join, (void *)thread("left", cross, order));
}

static void two_files(void)
{
	static void *paths[] = { "a", "b", "a" };

	process("left", cross_files, paths);
	process("right", cross_files, paths + 1);
}

/* The parent waits for its child to exit before it reads what the child writes. */
static void unread_child(void *is_rescuable)
{
	int ends[2];

	pipe(ends);
	long child = process("right", fill, (void *)(long)ends[1]);

	if (is_rescuable)
		thread("rescuer", idle, NULL);
	reap((void *)child);
}

static void spin_inner(void)
{
	for (sem_post(done);;)
		continue;
}

static void spin(void *unused)
{
	spin_inner();
}
static void make_folder(void *path)
{
	syscall(SYS_mkdirat, AT_FDCWD, path, 0700);
}

static void deep(void *depth)
{
	volatile char frame[2048] = {};

	if (depth)
		deep((char *)depth - 1);
	while (!frame[0])
		pause();
}

static void borrow(void *unused)
{
	if (!vfork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "vfork-owner");
		pause();
	}
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t attributes;

	sem_init(done = shared(sizeof(*done)), 1, 0);
	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(both = shared(sizeof(*both)), &attributes, 2);
	if (!strcmp(argv[1], "all")) {
		files();
		mutexes();
		thread("vfork", borrow, NULL);
		thread("deep", deep, (void *)40);
		for (int i = 0; i < 5; i++)
			thread("pool", idle, NULL);
	} else if (!strcmp(argv[1], "mutexes")) {
		mutexes();
	} else if (!strcmp(argv[1], "two-mutexes") || !strcmp(argv[1], "timed")) {
		two_mutexes(strcmp(argv[1], "timed") ? cross : cross_timed, PTHREAD_PRIO_NONE);
	} else if (!strcmp(argv[1], "inheriting")) {
		two_mutexes(cross_in_turn, PTHREAD_PRIO_INHERIT);
	} else if (!strcmp(argv[1], "two-files")) {
		two_files();
	} else if (!strcmp(argv[1], "unread") || !strcmp(argv[1], "rescuable")) {
		process("left", unread_child, strcmp(argv[1], "unread") ? argv : NULL);
	} else if (!strcmp(argv[1], "spin")) {
		thread("spin", spin, NULL);
		sem_wait(done);
	} else if (!strcmp(argv[1], "mkdir")) {
		thread("mkdir", make_folder, argv[2]);
	}
	printf("ready\n");
	fflush(stdout);
	for (;;)
		pause();
}
