/* Runs a description as a command does: with signals, a command to wait for, and an exit status. */
#include "tracing.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "group_signal.h"
#include "run/run.h"
#include "spool.h"

/* After a signal, how long the command's last acts are still traced. */
#define FAREWELL_TIME NS_PER_S

/* A second signal so much later means that the user is tired of waiting for a stalled reader. */
#define PATIENCE (2 * NS_PER_S)

struct tracing {
	struct invocation *invocation;
	struct run *run;
	struct spool spool;
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

/* These would kill sonde, and leave behind a command to which they may mean something else. */
static const int passed_signals[] = { SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM };

/* Shared with the signal handler. */
static _Atomic uint64_t signalled_at;
static volatile sig_atomic_t command_pid, output_finished, was_interrupted;
static int group_watcher = -1;

/*
 * A key of the terminal signals the whole foreground group. A hang-up may reach its leader alone.
 */
static bool is_from_key(const siginfo_t *details)
{
	return details->si_code == SI_KERNEL &&
	       (details->si_signo == SIGINT || details->si_signo == SIGQUIT);
}

/*
 * What was sent to the group has reached the command, and what it sends its parent is not for it.
 */
static bool is_for_command(const siginfo_t *details)
{
	if (!command_pid)
		return false;
	if (group_signal_take(group_watcher, details->si_signo) &&
	    getpgid(command_pid) == getpgrp())
		return false;
	return !is_from_key(details) &&
	       (details->si_code != SI_USER || details->si_pid != command_pid);
}

static void signal_pass(int number, siginfo_t *details, void *context)
{
	int saved_errno = errno;

	(void)context;
	if (is_for_command(details))
		kill(command_pid, number);
	errno = saved_errno;
}

static void signal_handle(int number, siginfo_t *details, void *context)
{
	int saved_errno = errno;
	uint64_t now = clock_now();

	(void)context;
	if (is_for_command(details))
		kill(command_pid, number);
	/* A stopped process acts on no signal until it runs again. */
	if (command_pid && !is_from_key(details))
		kill(command_pid, SIGCONT);
	was_interrupted |= is_from_key(details);
	if (!signalled_at) {
		signalled_at = now;
	} else if (!output_finished && now > signalled_at + PATIENCE) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved_errno;
}

/* The tracer has noted what the command is to get. Leaves the handled signals blocked. */
static void signals_take(bool has_command, sigset_t *handled)
{
	struct sigaction action = { .sa_sigaction = signal_handle,
				    .sa_flags = SA_SIGINFO | SA_RESTART };

	sigset_t blocked;

	sigemptyset(handled);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		sigaddset(handled, stop_signals[i]);
	/* One that is blocked already is waited for elsewhere, as by a script's self:signal. */
	for (size_t i = 0; has_command && i < ARRAY_SIZE(passed_signals); i++)
		if (!sigismember(&blocked, passed_signals[i]))
			sigaddset(handled, passed_signals[i]);
	sigprocmask(SIG_BLOCK, handled, NULL);
	action.sa_mask = *handled;

	/* nohup is obeyed. A shell ignores SIGINT for `sonde &`, whose user wants it heard. */
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (stop_signals[i] != SIGHUP || signal(SIGHUP, SIG_IGN) != SIG_IGN)
			sigaction(stop_signals[i], &action, NULL);
	action.sa_sigaction = signal_pass;
	for (size_t i = 0; has_command && i < ARRAY_SIZE(passed_signals); i++)
		sigaction(passed_signals[i], &action, NULL);

	/* A write is to fail with an error, and the command's status is to be kept. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
}

/* Tells so without waiting for the next write to fail. */
static bool reader_gone(const struct tracing *tracing)
{
	struct pollfd output = { .fd = run_output_fd(tracing->run) };

	return poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP);
}

static struct sonde_error *events_pump(void *context)
{
	struct tracing *tracing = context;

	while (!run_over(tracing->run) && !reader_gone(tracing)) {
		if (signalled_at && (!command_pid || clock_now() > signalled_at + FAREWELL_TIME))
			break;
		TRY(run_poll(tracing->run, -1));
	}
	return NULL;
}

/* The command outlives the tracing unharmed, and sonde stays to pass on signals and its status. */
static int command_finish(struct tracing *tracing)
{
	bool is_companion = tracer_options(run_tracer(tracing->run))->scope.is_companion;
	siginfo_t ended = {};

	if (command_pid && !is_companion &&
	    !waitid(P_PID, command_pid, &ended, WEXITED | WNOWAIT | WNOHANG) && !ended.si_pid)
		warn_user(tracing->invocation->warnings, "tracing has ended; waiting for '%s'",
			  tracing->invocation->child[0]);

	/* Its pid cannot be reused, and so be signalled by mistake, before it is reaped. */
	if (command_pid)
		TEMP_FAILURE_RETRY(waitid(P_PID, command_pid, &ended, WEXITED | WNOWAIT));
	command_pid = 0;
	if (ended.si_code == CLD_KILLED || ended.si_code == CLD_DUMPED)
		tracing->invocation->fatal_signal = ended.si_status;
	tracing->invocation->interrupted = was_interrupted && !is_companion &&
					   ended.si_code == CLD_KILLED && ended.si_status == SIGINT;
	return tracer_wait_command(run_tracer(tracing->run));
}

static struct sonde_error *tracing_follow(struct tracing *tracing)
{
	struct invocation *invocation = tracing->invocation;
	struct totals totals = {};
	sigset_t handled;

	if (invocation->child)
		TRY(spool_prepare(&tracing->spool, run_output_fd(tracing->run),
				  invocation->warnings));
	signals_take(invocation->child, &handled);

	AUTO_ERROR struct sonde_error *error = run_start(tracing->run);

	command_pid = tracer_command_pid(run_tracer(tracing->run));
	sigprocmask(SIG_UNBLOCK, &handled, NULL);
	if (error) {
		/* A pid here is that of a child that was never released. */
		if (!command_pid)
			invocation->status = tracer_wait_command(run_tracer(tracing->run));
		command_pid = 0;
		return error_first(TAKE(error), run_stop(tracing->run, &totals));
	}

	spool_open(&tracing->spool);
	error = memory_guard(events_pump, tracing);
	if (error)
		run_abandon(tracing->run);
	error = error_first(error, run_stop(tracing->run, &totals));
	output_finished = true;
	if (error)
		error_print(error);
	if (!reader_gone(tracing))
		totals_warn_losses(&totals, invocation->warnings,
				   "trace less, write to a file, or raise --buffer-size");

	int status = command_finish(tracing);

	TRY(spool_close(&tracing->spool));
	invocation->status = error ? EXIT_FAILURE : status;
	return NULL;
}

static void tracing_free(struct tracing *tracing)
{
	spool_free(&tracing->spool);
	run_free(tracing->run);
	fd_close(&group_watcher);
}

struct sonde_error *tracing_run(struct invocation *invocation, const struct run_spec *spec)
{
	CLEANUP(tracing_free) struct tracing tracing = { .invocation = invocation };

	/* First, while there is little memory to copy. */
	if (invocation->child && !spec->is_dry)
		group_watcher = group_signal_watch();
	TRY(run_open(spec, &tracing.run));
	return spec->is_dry ? NULL : tracing_follow(&tracing);
}
