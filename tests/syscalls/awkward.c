/* Calls on which tracers go wrong. With an argument, it only exits. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

#include "scene.h"

#define SELF "/proc/self/exe"

static void probe(const char *path)
{
	syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
}

static void strings(void)
{
	char *late = untouched("/not/touched"), *old = untouched("a"), *new = untouched("b");
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static char path[6000];

	munmap(pages + 4096, 4096);
	scene("strings");
	probe(late);
	probe(strcpy(pages + 4096 - 6, "12345"));
	probe(memset(path, 'x', 4000));
	probe(memset(path, 'y', 5000));
	probe("");
	probe(NULL);
	probe((char *)0x10);
	syscall(SYS_getcwd, 0x20, 100);
	scene("several");
	syscall(SYS_renameat2, AT_FDCWD, old, AT_FDCWD, new, 0);
	syscall(SYS_linkat, AT_FDCWD, "c", AT_FDCWD, "d", 0);
	syscall(SYS_symlinkat, "e", AT_FDCWD, "f");
	mount("source", "target", "tmpfs", MS_NOSUID | MS_RDONLY, "size=1m");
	scene("unknown");
	syscall(500, 1L, 2L, 3L, 4L, 5L, 6L);
	syscall(9999, 7L, 8L, 9L, 10L, 11L, -1L);
}

static void *exec_in_thread(void *unused)
{
	execl(SELF, "from", "thread", NULL);
}

static void programs(void)
{
	char *path = untouched(SELF), *argument = untouched("late"), *many[300] = {};
	pthread_t thread;

	for (int i = 0; i < 299; i++)
		many[i] = "word";
	scene("programs");
	execl("/missing", "missing", "one", "", NULL);
	if (!fork())
		execl(path, "first", argument, NULL);
	wait(NULL);
	if (!fork())
		execv(SELF, many);
	wait(NULL);
	if (!fork()) {
		pthread_create(&thread, NULL, exec_in_thread, NULL);
		pthread_join(thread, NULL);
	}
	wait(NULL);
}

/* A child has none of the shared pages in its page tables. */
static void unseen_lists(void)
{
	char **list = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char *paths[] = { SELF, SELF, "script" }, *words[] = { "one", "two", "three", NULL };
	int script = open("script", O_WRONLY | O_CREAT, 0700);

	dprintf(script, "#!%s option\n", SELF);
	close(script);
	list += 4096 / sizeof(*list) - 2;
	memcpy(list, words, sizeof(words));
	scene("unseen lists");
	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			/* A write maps one page, where a read would map its neighbours too. */
			if (i == 1)
				list[0] = words[0];
			execv(paths[i], list);
		}
		wait(NULL);
	}
}

static void handle(int number)
{
	getppid();
}

static void signals(void)
{
	struct timespec left;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handle }, NULL);
	scene("signals");
	/* It repeats, in case the first comes before the sleep. */
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300000 }, { 0, 300000 } }, NULL);
	syscall(SYS_nanosleep, &(struct timespec){ 1000 }, &left);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
	scene("deaths");
	if (!fork())
		*(volatile char *)0x30 = 0;
	wait(NULL);
	if (!fork())
		raise(SIGTERM);
	wait(NULL);
}

static void descriptors(void)
{
	int directory, file, pair[2];

	mkdir("a", 0700);
	mkdir("a/mounted", 0700);
	mount("none", "a/mounted", "tmpfs", 0, NULL);
	directory = open("a/mounted", O_PATH);
	pipe(pair);
	scene("descriptors");
	file = openat(directory, "file", O_CREAT | O_RDWR, 0600);
	fsync(0);
	dup3(file, 0, 0);
	fsync(0);
	dup2(directory, 0);
	fsync(0);
	unlinkat(AT_FDCWD, "a/mounted/file", 0);
	close(file);
	fsync(file);
	chdir("a");
	socket(AF_UNIX, SOCK_STREAM, 0);
	eventfd(0, 0);
	memfd_create("memory", 0);
	open("/proc/self/ns/uts", O_RDONLY);
	open("/", O_RDONLY);
	fsync(pair[0]);
	scene("deep");
	for (int depth = 0; depth < 100; depth++)
		mkdir("d", 0700), chdir("d");
	open(".", O_RDONLY);
}

static void other_abi(void)
{
#ifdef __x86_64__
	char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long i386_access = 33;

	strcpy(low, "/by/interrupt");
	scene("interrupt");
	asm volatile("int $0x80"
		     : "+a"(i386_access)
		     : "b"((long)low | 1L << 40), "c"(R_OK)
		     : "r8", "r9", "r10", "r11", "memory");
	getppid();
#endif
}

static void refused(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_faccessat, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
	scene("refused");
	probe("/refused");
}

int main(int count, char **arguments)
{
	if (count > 1)
		return 0;
	folder_enter();
	strings();
	programs();
	unseen_lists();
	signals();
	descriptors();
	other_abi();
	refused();
	scene("end");
}
