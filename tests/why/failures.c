/*
 * Provokes failures of system calls. With names as arguments, only those. It must run as root in a
 * guest. Each failure comes right after a chdir() to /case/NAME, by which a trace is told apart.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char **wanted;

static int begin(const char *name)
{
	char path[64];
	int is_wanted = !*wanted;

	for (char **each = wanted; *each; each++)
		is_wanted |= !strcmp(*each, name);
	snprintf(path, sizeof(path), "/case/%s", name);
	return is_wanted && chdir(path);
}

static long must(long result, const char *what)
{
	if (result < 0) {
		perror(what);
		exit(1);
	}
	return result;
}

#define MUST(call) must(call, #call)
#define FAIL(name, call) (begin(#name) ? must((long)(call) == -1 ? 0 : -1, #name " worked") : 0)

static struct sockaddr *address(const char *host, int port)
{
	static struct sockaddr_in made;

	made = (struct sockaddr_in){ AF_INET, htons(port), { inet_addr(host) } };
	return (struct sockaddr *)&made;
}

static void files(void)
{
	char *name = memset(calloc(1, 5000), 'x', 4999), *argv[] = { "text", NULL };
	int ends[2], full = MUST(open("/dev/full", O_WRONLY));
	int locked = MUST(open("secret", O_RDONLY)), again = MUST(open("secret", O_RDONLY));

	MUST(pipe(ends));
	MUST(flock(locked, LOCK_EX));
	FAIL(mkdir_existing, mkdir("folder", 0700));
	FAIL(mkdir_long_name, mkdir(name, 0700));
	FAIL(open_missing, open("missing", O_RDONLY));
	FAIL(open_folder, open("folder", O_WRONLY));
	FAIL(open_loop, open("loop", O_RDONLY));
	FAIL(rmdir_full, rmdir("folder"));
	FAIL(seek_pipe, lseek(ends[0], 1, SEEK_SET));
	FAIL(write_full, write(full, "x", 1));
	FAIL(link_across, link("/dev/full", "across"));
	FAIL(flock_held, flock(again, LOCK_EX | LOCK_NB));
	FAIL(exec_text, execv("text", argv));
}

static void mounts(void)
{
	MUST(mount("none", "frozen", "tmpfs", MS_RDONLY, NULL));
	MUST(open("frozen", O_RDONLY));
	FAIL(mount_unknown, mount("none", "folder", "nosuchfs", 0, NULL));
	FAIL(mount_option, mount("none", "folder", "tmpfs", 0, "size=1x"));
	FAIL(mount_module, mount("none", "folder", "overlay", 0, NULL));
	FAIL(umount_plain, umount("folder"));
	FAIL(umount_busy, umount("frozen"));
	FAIL(mkdir_frozen, mkdir("frozen/new", 0700));
}

static void sockets(void)
{
	int tcp = MUST(socket(AF_INET, SOCK_STREAM, 0)), udp = MUST(socket(AF_INET, SOCK_DGRAM, 0));
	int server = MUST(socket(AF_INET, SOCK_STREAM, 0));
	int local = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_un file = { AF_UNIX, "text" };

	MUST(bind(server, address("0.0.0.0", 4018), 16));
	FAIL(congestion, setsockopt(tcp, IPPROTO_TCP, TCP_CONGESTION, "nosuch", 6));
	FAIL(bind_in_use, bind(tcp, address("0.0.0.0", 4018), 16));
	FAIL(bind_foreign, bind(tcp, address("192.0.2.1", 4019), 16));
	FAIL(connect_file, connect(local, (struct sockaddr *)&file, sizeof(file)));
	FAIL(socket_protocol, socket(AF_INET, SOCK_STREAM, IPPROTO_UDP));
	FAIL(listen_udp, listen(udp, 1));
	FAIL(send_nowhere, send(udp, "x", 1, 0));
	FAIL(send_unconnected, send(tcp, "x", 1, MSG_NOSIGNAL));
}

static void memory(void)
{
	int file = MUST(open("text", O_RDONLY));
	void *hole = (void *)0x10000000;

	FAIL(mmap_empty, mmap(NULL, 0, PROT_READ, MAP_PRIVATE, file, 0));
	FAIL(mmap_read_only, mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, file, 0));
	FAIL(mprotect_hole, mprotect(hole, 4096, PROT_READ));
	FAIL(madvise_hole, madvise(hole, 4096, MADV_DONTNEED));
}

static void namespaces(void)
{
	int file = MUST(open("text", O_RDONLY));

	FAIL(setns_file, setns(file, 0));
	FAIL(unshare_flags, unshare(CLONE_VFORK));
	MUST(unshare(CLONE_NEWUSER));
	file = MUST(open("/proc/self/uid_map", O_WRONLY));
	FAIL(uid_map_garbage, write(file, "x\n", 2));
}

static void permissions(void)
{
	int tcp = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(setuid(65534));
	FAIL(open_secret, open("secret", O_RDONLY));
	FAIL(bind_low_port, bind(tcp, address("0.0.0.0", 80), 16));
	FAIL(kill_parent, kill(getppid(), 0));
	FAIL(chown_other, chown("text", 65534, -1));
	FAIL(socket_raw, socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
	FAIL(unshare_mounts, unshare(CLONE_NEWNS));
}

static void sandboxes(void)
{
	struct landlock_ruleset_attr nothing = { LANDLOCK_ACCESS_FS_READ_FILE };
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	int rules = MUST(syscall(SYS_landlock_create_ruleset, &nothing, sizeof(nothing), 0));

	MUST(syscall(SYS_landlock_restrict_self, rules, 0));
	MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
	FAIL(landlock, open("text", O_RDONLY));
	FAIL(seccomp, socket(AF_INET, SOCK_STREAM, 0));
}

int main(int argc, char **argv)
{
	void (*groups[])(void) = { files,      mounts,	    sockets,  memory,
				   namespaces, permissions, sandboxes };
	int status, text;

	wanted = argv + 1;
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("none", "/mnt", "tmpfs", 0, NULL));
	MUST(chdir("/mnt"));
	MUST(mkdir("folder", 0755) | mkdir("folder/inner", 0755) | mkdir("frozen", 0755));
	MUST(symlink("loop", "loop"));
	MUST(close(creat("secret", 0600)));
	text = MUST(creat("text", 0755));
	MUST(write(text, "plain text\n", 11));
	MUST(close(text));
	for (size_t i = 0; i < sizeof(groups) / sizeof(*groups); i++) {
		if (!MUST(fork()))
			groups[i](), exit(0);
		if (wait(&status) < 0 || status)
			return 1;
	}
	return 0;
}
