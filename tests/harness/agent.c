/*
 * Starts processes for the test harness and streams their pipes. It talks to machine.py through
 * its standard input, which is a socket on the host and a virtio port in a guest. It is linked
 * statically, so that a guest needs nothing else.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 256
#define STREAMS 3
#define LINK STDIN_FILENO

/* The same numbers as machine.py's Kind. */
enum kind {
	SPAWN,	/* value: argc; bytes: directory, arguments, environment. Reply: the pid. */
	DATA,	/* value: the stream */
	CLOSE,	/* value: the stream */
	PAUSE,	/* value: the stream, which is then not read */
	RESUME, /* value: the stream */
	SIGNAL, /* value: the signal; negative for the process group */
	EXIT,	/* value: the wait status */
	END,	/* kill the job and forget it */
	SWEEP,	/* kill every orphan. The reply, also sent at the start, says that none is left. */
};

struct message {
	uint32_t kind, job;
	int32_t value;
	uint32_t size;
};

struct job {
	uint32_t id; /* 0 in a free slot */
	pid_t pid;   /* 0 once reaped */
	int fds[STREAMS];
	bool paused[STREAMS];
	char *input; /* what its standard input has yet to take */
	size_t input_size;
	bool input_ends;
};

static struct job jobs[MAX_JOBS];

#define job_for_each(job) for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)

static bool link_read(void *bytes, size_t size)
{
	for (ssize_t done; size; bytes = (char *)bytes + done, size -= done) {
		done = read(LINK, bytes, size);
		if (done <= 0)
			return false;
	}
	return true;
}

/* If the harness has gone, the next read says so. */
static void link_write(const void *bytes, size_t size)
{
	for (ssize_t done; size; bytes = (const char *)bytes + done, size -= done) {
		done = write(LINK, bytes, size);
		if (done <= 0)
			return;
	}
}

static void reply(enum kind kind, uint32_t job, int value, const void *bytes, size_t size)
{
	link_write(&(struct message){ kind, job, value, size }, sizeof(struct message));
	link_write(bytes, size);
}

static void stream_close(struct job *job, int stream)
{
	if (job->fds[stream] < 0)
		return;
	close(job->fds[stream]);
	job->fds[stream] = -1;
	reply(CLOSE, job->id, stream, NULL, 0);
}

static ssize_t stream_forward(struct job *job, int stream)
{
	char bytes[65536];
	ssize_t size = read(job->fds[stream], bytes, sizeof(bytes));

	if (size > 0)
		reply(DATA, job->id, stream, bytes, size);
	else if (!size || errno != EAGAIN)
		stream_close(job, stream);
	return size;
}

/* Forwards what the pipes hold now, so that a job's output is ahead of the news of its exit. */
static void job_drain(struct job *job)
{
	for (int stream = 1; stream < STREAMS; stream++) {
		int left = 0;

		if (job->fds[stream] >= 0 && !job->paused[stream])
			ioctl(job->fds[stream], FIONREAD, &left);
		for (ssize_t size = 1; left > 0 && size > 0; left -= (int)size)
			size = stream_forward(job, stream);
	}
}

static void job_feed(struct job *job)
{
	ssize_t done = job->input_size ? write(job->fds[0], job->input, job->input_size) : 0;

	if (done < 0 && errno != EAGAIN)
		job->input_size = 0;
	if (done > 0)
		memmove(job->input, job->input + done, job->input_size -= done);
	if (!job->input_size && job->input_ends)
		stream_close(job, 0);
}

static _Noreturn void child_exec(int pipes[STREAMS][2], int argc, char *strings, size_t size)
{
	char **argv = calloc(argc + 1, sizeof(*argv));
	char *at = strings + strlen(strings) + 1;
	sigset_t none;

	for (int stream = 0; stream < STREAMS; stream++)
		dup2(pipes[stream][stream > 0], stream);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();

	clearenv();
	for (int i = 0; at < strings + size; at += strlen(at) + 1, i++) {
		if (i < argc)
			argv[i] = at;
		else
			putenv(at);
	}
	if (chdir(strings))
		err(127, "%s", strings);
	execvp(argv[0] ?: "", argv);
	err(127, "%s", argv[0]);
}

static struct job *job_find(uint32_t id)
{
	job_for_each(job)
		if (job->id == id)
			return job;
	return NULL;
}

static void job_spawn(const struct message *message, char *strings)
{
	struct job *job = job_find(0);
	int pipes[STREAMS][2], started[2];
	char nothing;

	if (!job)
		errx(1, "more than %d processes at once", MAX_JOBS);
	if (pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC) ||
	    pipe2(pipes[2], O_CLOEXEC) || pipe2(started, O_CLOEXEC))
		err(1, "pipe");
	*job = (struct job){ .id = message->job, .pid = fork() };
	if (job->pid < 0)
		err(1, "fork");
	if (!job->pid)
		child_exec(pipes, message->value, strings, message->size);

	for (int stream = 0; stream < STREAMS; stream++) {
		close(pipes[stream][stream > 0]);
		job->fds[stream] = pipes[stream][stream == 0];
		fcntl(job->fds[stream], F_SETFL, O_NONBLOCK);
	}
	/* The pipe ends at exec, so the pid that the harness learns is already the program's. */
	close(started[1]);
	if (read(started[0], &nothing, 1) < 0)
		err(1, "read");
	close(started[0]);
	reply(SPAWN, job->id, job->pid, NULL, 0);
}

static void job_end(struct job *job)
{
	if (job->pid) {
		kill(job->pid, SIGKILL);
		waitpid(job->pid, NULL, 0);
	}
	job_drain(job);
	for (int stream = 0; stream < STREAMS; stream++)
		stream_close(job, stream);
	free(job->input);
	*job = (struct job){};
}

static struct job *job_by_pid(pid_t pid)
{
	job_for_each(job)
		if (job->pid == pid)
			return job;
	return NULL;
}

/* As a subreaper, the agent inherits whatever its jobs leave behind, and nothing else. */
static void sweep(void)
{
	for (bool again = true; again;) {
		FILE *children = fopen("/proc/thread-self/children", "re");
		char word[16];

		if (!children)
			err(1, "/proc/thread-self/children");
		again = false;
		while (fscanf(children, "%15s", word) == 1) {
			pid_t pid = (pid_t)strtol(word, NULL, 10);

			if (pid <= 0 || job_by_pid(pid))
				continue;
			kill(pid, SIGKILL);
			waitpid(pid, NULL, 0);
			again = true;
		}
		fclose(children);
	}
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;

	if (read(signals, &info, sizeof(info)) < 0)
		err(1, "signalfd");
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		struct job *job = job_by_pid(pid);

		if (!job)
			continue;
		job->pid = 0;
		job_drain(job);
		reply(EXIT, job->id, status, NULL, 0);
	}
}

static void job_obey(struct job *job, const struct message *message, const char *bytes)
{
	int value = message->value;

	switch (message->kind) {
	case DATA:
		job->input = realloc(job->input, job->input_size + message->size + 1);
		if (!job->input)
			err(1, "realloc");
		memcpy(job->input + job->input_size, bytes, message->size);
		job->input_size += message->size;
		break;
	case CLOSE:
		if (value || !job->input_size)
			stream_close(job, value);
		job->input_ends |= !value;
		break;
	case PAUSE:
	case RESUME:
		job->paused[value] = message->kind == PAUSE;
		break;
	case SIGNAL:
		if (job->pid)
			kill(value < 0 ? -job->pid : job->pid, abs(value));
		break;
	default:
		job_end(job);
	}
}

/* False once the harness has gone. */
static bool obey(void)
{
	struct message message;
	struct job *job;
	char *bytes;
	bool whole;

	if (!link_read(&message, sizeof(message)))
		return false;
	bytes = calloc(message.size + 1, 1);
	whole = bytes && link_read(bytes, message.size);
	job = job_find(message.job);
	if (whole && message.kind == SPAWN) {
		job_spawn(&message, bytes);
	} else if (whole && message.kind == SWEEP) {
		sweep();
		reply(SWEEP, 0, 0, NULL, 0);
	} else if (whole && job) {
		job_obey(job, &message, bytes);
	}
	free(bytes);
	return whole;
}

static bool serve(int signals)
{
	struct pollfd fds[2 + MAX_JOBS * STREAMS] = { { LINK, POLLIN, 0 }, { signals, POLLIN, 0 } };
	struct pollfd *streams = fds + 2;
	int count = 0;

	for (int i = 0; i < MAX_JOBS * STREAMS; i++) {
		const struct job *job = &jobs[i / STREAMS];
		int stream = i % STREAMS;
		bool wanted = job->id && (stream ? !job->paused[stream] : job->input_size > 0);

		streams[i].fd = wanted ? job->fds[stream] : -1;
		streams[i].events = stream ? POLLIN : POLLOUT;
		count = wanted ? i + 1 : count;
	}
	if (poll(fds, 2 + count, -1) < 0)
		return errno == EINTR;

	for (int i = 0; i < count; i++) {
		if (streams[i].revents && i % STREAMS)
			stream_forward(&jobs[i / STREAMS], i % STREAMS);
		else if (streams[i].revents)
			job_feed(&jobs[i / STREAMS]);
	}
	if (fds[1].revents)
		reap(signals);
	return !fds[0].revents || obey();
}

int main(void)
{
	sigset_t child;
	int signals;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	signal(SIGPIPE, SIG_IGN);
	signals = signalfd(-1, &child, SFD_CLOEXEC);
	if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1))
		err(1, "cannot watch children");

	reply(SWEEP, 0, 0, NULL, 0);
	while (serve(signals))
		continue;
	memset(jobs, 0, sizeof(jobs));
	sweep();
	return 0;
}
