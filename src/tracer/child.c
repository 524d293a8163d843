/* The traced command: found, forked and held, then released into its execve. */
#include "tracer/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <paths.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "symbols/interpreter.h"
#include "tracer/tracer.h"

#define PASSWD_TEXT_MAX 16384

struct child_failure {
	int number;
	bool in_exec; /* rather than in changing its user */
};

/* 0, or the errno that execve would give for the file's kind and permissions. */
static int executable_test(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno;
	if (S_ISDIR(status.st_mode))
		return EISDIR;
	return !S_ISREG(status.st_mode) || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) ? EACCES : 0;
}

struct sonde_error *command_find(const char *name, char **path)
{
	AUTO_FREE char *denied = NULL;

	*path = NULL;
	if (strchr(name, '/')) {
		int number = executable_test(name);

		if (number)
			return error_errno(number, "cannot run '%s'", name);
		*path = memory_strdup(name);
		return NULL;
	}

	/* An empty entry stands for the current folder. */
	for (const char *entry = getenv("PATH") ?: _PATH_DEFPATH, *end;; entry = end + 1) {
		end = strchrnul(entry, ':');

		AUTO_FREE char *candidate = memory_printf("%.*s%s/%s", (int)(end - entry), entry,
							  end == entry ? "." : "", name);
		int number = executable_test(candidate);

		if (!number) {
			*path = TAKE(candidate);
			return NULL;
		}
		if (number == EACCES && !denied && !access(candidate, F_OK))
			denied = TAKE(candidate);
		if (!*end)
			break;
	}
	if (denied)
		return error_errno(EACCES, "cannot run '%s'", denied);
	if (strchr(name, ' '))
		return error_new(ERROR_NOT_FOUND,
				 "cannot run '%s': command not found; no shell splits it, so leave "
				 "out the quotes or write sh -c '...'",
				 name);
	return error_new(ERROR_NOT_FOUND, "cannot run '%s': command not found%s", name,
			 executable_test(name) ? ""
					       : "; for the one in this folder, put ./ before it");
}

static struct sonde_error *user_find(struct child *child, const char *user)
{
	AUTO_FREE char *text = memory_alloc(PASSWD_TEXT_MAX);
	struct passwd entry, *found = NULL;
	char *end;
	unsigned long number = strtoul(user, &end, 10);

	getpwnam_r(user, &entry, text, PASSWD_TEXT_MAX, &found);
	if (!found && *user && !*end && number < UINT32_MAX)
		getpwuid_r(number, &entry, text, PASSWD_TEXT_MAX, &found);
	if (!found)
		return error_new(ERROR_NOT_FOUND, "there is no user '%s'", user);

	child->changes_user = true;
	child->uid = found->pw_uid;
	child->gid = found->pw_gid;
	child->group_count = NGROUPS_MAX;
	child->groups = memory_resize(NULL, NGROUPS_MAX, sizeof(*child->groups));
	if (getgrouplist(found->pw_name, found->pw_gid, child->groups, &child->group_count) < 0)
		return error_new(ERROR_OTHER, "cannot list the groups of '%s'", user);
	return NULL;
}

struct sonde_error *child_prepare(struct child *child, char *const *arguments, const char *user)
{
	child->arguments = arguments;
	pthread_sigmask(SIG_SETMASK, NULL, &child->blocked);
	sigemptyset(&child->ignored);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			sigaddset(&child->ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &child->files);
	TRY(command_find(arguments[0], &child->path));
	return user ? user_find(child, user) : NULL;
}

/* Returns an errno. It stays out of libc, where a probe would take this for the command's call. */
static int execve_direct(const char *path, char *const *arguments, char *const *environment)
{
#if defined(__x86_64__)
	long result = SYS_execve;

	asm volatile("syscall"
		     : "+a"(result)
		     : "D"(path), "S"(arguments), "d"(environment)
		     : "rcx", "r11", "memory");
#else
	register long number asm("x8") = SYS_execve;
	register long result asm("x0") = (long)path;
	register char *const *second asm("x1") = arguments;
	register char *const *third asm("x2") = environment;

	asm volatile("svc 0" : "+r"(result) : "r"(number), "r"(second), "r"(third) : "memory");
#endif
	return (int)-result;
}

/* The parent may have threads, so only async-signal-safe calls are made here. */
static _Noreturn void child_main(const struct child *child, int socket, uint64_t *followed,
				 char *const *shell_arguments)
{
	char *const *environment = child->environment ?: environ;
	struct child_failure failure = {};
	uint32_t bit;

	if (read(socket, &bit, sizeof(bit)) != sizeof(bit))
		_exit(EXIT_FAILURE);
	setrlimit(RLIMIT_NOFILE, &child->files);
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&child->ignored, number) == 1 ? SIG_IGN : SIG_DFL);

	if (child->changes_user && (setgroups(child->group_count, child->groups) ||
				    setgid(child->gid) || setuid(child->uid))) {
		failure.number = errno;
	} else {
		sigprocmask(SIG_SETMASK, &child->blocked, NULL);
		if (followed)
			__atomic_fetch_or(&followed[bit / 64], BIT(bit % 64), __ATOMIC_SEQ_CST);
		failure = (struct child_failure){
			execve_direct(child->path, child->arguments, environment), true
		};
		/* A script with no "#!" line is the shell's. */
		if (failure.number == ENOEXEC)
			execve_direct(_PATH_BSHELL, shell_arguments, environment);
		if (followed)
			__atomic_fetch_and(&followed[bit / 64], ~BIT(bit % 64), __ATOMIC_SEQ_CST);
	}
	send(socket, &failure, sizeof(failure), MSG_NOSIGNAL);
	if (!failure.in_exec)
		_exit(EXIT_FAILURE);
	_exit(failure.number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static char **shell_arguments_new(const struct child *child)
{
	size_t count = 1;

	while (child->arguments[count])
		count++;

	char **arguments = memory_resize(NULL, count + 2, sizeof(*arguments));

	arguments[0] = _PATH_BSHELL;
	arguments[1] = child->path;
	memcpy(arguments + 2, child->arguments + 1, count * sizeof(*arguments));
	return arguments;
}

struct sonde_error *child_fork(struct child *child, uint64_t *followed)
{
	AUTO_FREE char **shell_arguments = shell_arguments_new(child);
	sigset_t all, before;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return error_errno(errno, "cannot start '%s'", child->path);

	/* No handler of sonde's may run in the child. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();
	int number = errno;

	if (pid == 0) {
		close(sockets[0]);
		child_main(child, sockets[1], followed, shell_arguments);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	close(sockets[1]);
	if (pid < 0) {
		close(sockets[0]);
		return error_errno(number, "cannot start '%s'", child->path);
	}
	child->pid = pid;
	child->socket = sockets[0];
	child->held = true;
	return NULL;
}

static struct sonde_error *interpreter_error(const char *path)
{
	AUTO_FREE char *name = interpreter_missing(NULL, path);
	int length = name ? (int)strcspn(name, "\r") : 0;

	if (!name)
		return error_new(ERROR_NOT_FOUND, "cannot run '%s': its interpreter is missing",
				 path);
	return error_new(ERROR_NOT_FOUND, "cannot run '%s': its interpreter '%.*s%s' is missing%s",
			 path, length, name, name[length] ? "\\r" : "",
			 name[length] ? "; the script's lines end in CRLF" : "");
}

struct sonde_error *child_release(struct child *child, uint32_t bit)
{
	AUTO_CLOSE int socket = child->socket;
	struct child_failure failure;

	/* If it was killed meanwhile, its status says so. */
	child->held = false;
	send(socket, &bit, sizeof(bit), MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(socket, &failure, sizeof(failure))) != sizeof(failure))
		return NULL;

	child_wait(child);
	if (!failure.in_exec)
		return error_errno(failure.number,
				   "cannot become user %u, which needs CAP_SETUID and CAP_SETGID",
				   child->uid);
	return failure.number == ENOENT
		       ? interpreter_error(child->path)
		       : error_errno(failure.number, "cannot run '%s'", child->path);
}

int child_wait(struct child *child)
{
	int status = W_EXITCODE(EXIT_FAILURE, 0);

	if (child->held) {
		child->held = false;
		close(child->socket);
		kill(child->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	} else if (child->pid) {
		/* The caller ignores SIGCHLD, or has reaped the command by itself. */
		if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)) < 0) {
			child->pid = 0;
			return child->status = -1;
		}
	} else {
		return child->status;
	}
	child->pid = 0;
	child->status = WIFSIGNALED(status) ? STATUS_SIGNAL(WTERMSIG(status)) : WEXITSTATUS(status);
	return child->status;
}

void child_free(struct child *child)
{
	if (child->held)
		child_wait(child);
	free(child->path);
	free(child->groups);
}
