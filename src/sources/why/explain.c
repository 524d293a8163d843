/*
 * Goes down from the system call's own function, each time to the callee that gave it the error.
 * That is the last one to have returned the same error, provided that the caller's code can carry
 * its result to a return. Where there is none, the error began.
 */
#include "sources/why/explain.h"

#include <errno.h>
#include <linux/capability.h>

#include "base/text.h"

#define NOWHERE (-1)

// clang-format off
#define C(name) [name] = #name
static const char *const capabilities[] = {
	C(CAP_CHOWN), C(CAP_DAC_OVERRIDE), C(CAP_DAC_READ_SEARCH), C(CAP_FOWNER), C(CAP_FSETID),
	C(CAP_KILL), C(CAP_SETGID), C(CAP_SETUID), C(CAP_SETPCAP), C(CAP_LINUX_IMMUTABLE),
	C(CAP_NET_BIND_SERVICE), C(CAP_NET_BROADCAST), C(CAP_NET_ADMIN), C(CAP_NET_RAW),
	C(CAP_IPC_LOCK), C(CAP_IPC_OWNER), C(CAP_SYS_MODULE), C(CAP_SYS_RAWIO), C(CAP_SYS_CHROOT),
	C(CAP_SYS_PTRACE), C(CAP_SYS_PACCT), C(CAP_SYS_ADMIN), C(CAP_SYS_BOOT), C(CAP_SYS_NICE),
	C(CAP_SYS_RESOURCE), C(CAP_SYS_TIME), C(CAP_SYS_TTY_CONFIG), C(CAP_MKNOD), C(CAP_LEASE),
	C(CAP_AUDIT_WRITE), C(CAP_AUDIT_CONTROL), C(CAP_SETFCAP), C(CAP_MAC_OVERRIDE),
	C(CAP_MAC_ADMIN), C(CAP_SYSLOG), C(CAP_WAKE_ALARM), C(CAP_BLOCK_SUSPEND), C(CAP_AUDIT_READ),
	C(CAP_PERFMON), C(CAP_BPF), C(CAP_CHECKPOINT_RESTORE),
};
// clang-format on

/* A return of the log is known by its position. */
struct reader {
	struct reach *reach;
	const struct logged_return *returns;
	struct suspect *callees[LOG_RETURNS_MAX]; /* who returned */
	struct suspect *callers[LOG_RETURNS_MAX]; /* to whom, or NULL */
	int error;
	struct explanation *explanation;
};

/* From a function down to the callee that gave it the error. */
struct descent {
	int callee;
	struct suspect *between; /* a function with no probe, or NULL */
	uint64_t site, site_between;
};

static bool has_error(const struct reader *reader, int at)
{
	return reader->returns[at].outcome == -reader->error;
}

static const struct result_fate *fate_of(const struct reader *reader, uint64_t site)
{
	return result_follow(reader->reach->flow, site, reader->error);
}

/* The first of the returns that may have come while this function ran. */
static int extent_start(const struct reader *reader, int at)
{
	int start = at;

	while (start && reader->returns[start - 1].depth > reader->returns[at].depth)
		start--;
	return start;
}

/* The last call of `callee`, or with NULL through a pointer, that can pass the error on. */
static const struct kernel_call *call_find(const struct reader *reader,
					   const struct suspect *caller,
					   const struct suspect *callee, enum kernel_call_kind kind)
{
	const struct kernel_function *function = caller->function;

	for (uint32_t i = function->call_count; i--;) {
		const struct kernel_call *call = &function->calls[i];

		if (call->kind == kind && call->callee == (callee ? callee->function : NULL) &&
		    (kind == KERNEL_TAIL_CALL || fate_of(reader, call->next)->is_returned))
			return call;
	}
	return NULL;
}

/*
 * A function and the one that it has jumped to return at once, at one depth and to one site. Newer
 * kernels give their own trampoline as the site of the inner one.
 */
static bool tail_find(const struct reader *reader, int at, struct descent *descent)
{
	const struct logged_return *outer = &reader->returns[at];
	struct suspect *caller = reader->callees[at];
	int inner = extent_start(reader, at) - 1;

	if (inner < 0 || !has_error(reader, inner) || reader->returns[inner].depth != outer->depth)
		return false;
	/* Only what the kernel calls to serve a probe can come between the two. */
	for (int between = inner + 1; between < at; between++)
		if (reader->callers[between] == caller)
			return false;

	struct suspect *callee = reader->callees[inner];
	uint64_t site = reader->returns[inner].site;
	const struct suspect *trampoline = suspect_at(reader->reach, site);

	if (callee == caller ||
	    (site != outer->site &&
	     (!trampoline || strcmp(trampoline->name, "return_to_handler") != 0)))
		return false;

	const struct kernel_call *call =
		call_find(reader, caller, callee, KERNEL_TAIL_CALL)
			?: call_find(reader, caller, NULL, KERNEL_TAIL_CALL);

	if (call)
		*descent = (struct descent){ inner, .site = call->next };
	return call;
}

/* Whether a return to a function with no probe has come on from there to the one at `at`. */
static bool bridge_find(const struct reader *reader, int at, int inner, struct descent *descent)
{
	struct suspect *between = reader->callers[inner];
	uint64_t site = reader->returns[inner].site;

	if (!between || between->probed_at != NEVER || between->result == RESULT_NONE ||
	    !fate_of(reader, site)->is_returned)
		return false;
	for (int later = inner + 1; later < at; later++)
		if (reader->returns[later].depth < reader->returns[inner].depth &&
		    call_find(reader, reader->callees[later], between, KERNEL_CALL))
			return false;

	const struct kernel_call *call =
		call_find(reader, reader->callees[at], between, KERNEL_CALL)
			?: call_find(reader, reader->callees[at], between, KERNEL_TAIL_CALL);

	if (call)
		*descent = (struct descent){ inner, between, call->next, site };
	return call;
}

/* What a site calls, if it names that. It need not be what has returned there. */
static struct suspect *site_callee(const struct reader *reader, const struct suspect *caller,
				   uint64_t site)
{
	const struct kernel_function *function = caller->function;

	for (uint32_t i = 0; i < function->call_count; i++)
		if (function->calls[i].next == site && function->calls[i].kind != KERNEL_REFERENCE)
			return suspect_of(reader->reach, function->calls[i].callee);
	return NULL;
}

static struct descent descent_direct(const struct reader *reader, int at, int inner)
{
	uint64_t site = reader->returns[inner].site;
	struct suspect *called = site_callee(reader, reader->callees[at], site);

	if (!called || called == reader->callees[inner])
		return (struct descent){ inner, .site = site };
	return (struct descent){ inner, called, site, called->function->symbol->address + 1 };
}

static bool callee_find(const struct reader *reader, int at, struct descent *descent)
{
	const struct suspect *caller = reader->callees[at];

	for (int inner = at - 1, start = extent_start(reader, at); inner >= start; inner--) {
		if (reader->callers[inner] != caller) {
			if (has_error(reader, inner) && bridge_find(reader, at, inner, descent))
				return true;
		} else if (has_error(reader, inner)) {
			const struct result_fate *fate =
				fate_of(reader, reader->returns[inner].site);

			if (fate->is_returned) {
				*descent = descent_direct(reader, at, inner);
				return true;
			}
			if (fate->escapes)
				reader->explanation->doubt = DOUBT_UNFOLLOWED;
		}
		/* What has returned to a recursive call of the function is not this call's. */
		if (reader->callees[inner] == caller)
			inner = extent_start(reader, inner);
	}
	return false;
}

/*
 * A callee may have got the error as an argument, as do_mkdirat() gets the name that getname() has
 * failed to copy. Then this turns to the earlier callee that made it, and returns true.
 */
static bool handover_find(const struct reader *reader, int at, struct descent *descent)
{
	const struct suspect *taker = descent->between ?: reader->callees[descent->callee];

	for (int inner = descent->callee - 1; inner >= 0; inner--) {
		const struct logged_return *earlier = &reader->returns[inner];

		if (earlier->depth < reader->returns[at].depth ||
		    reader->callees[inner] == reader->callees[at])
			break;
		if (reader->callers[inner] != reader->callees[at] || !has_error(reader, inner))
			continue;

		const struct result_fate *fate = fate_of(reader, earlier->site);

		for (unsigned i = 0; i < fate->handover_count; i++) {
			if (suspect_at(reader->reach, fate->handovers[i].callee) == taker &&
			    (!taker->prototype ||
			     fate->handovers[i].argument < taker->prototype->parameter_count)) {
				*descent = descent_direct(reader, at, inner);
				return true;
			}
		}
	}
	return false;
}

static bool descent_find(const struct reader *reader, int at, struct descent *descent)
{
	if (!tail_find(reader, at, descent) && !callee_find(reader, at, descent))
		return false;
	while (handover_find(reader, at, descent))
		continue;

	/* One that is given an error, as sk_stream_error() is, has most likely just kept it. */
	const struct prototype *prototype = reader->callees[descent->callee]->prototype;
	struct descent further;

	return !prototype || !prototype->takes_error ||
	       tail_find(reader, descent->callee, &further) ||
	       callee_find(reader, descent->callee, &further);
}

/* A part that the compiler has split off a function has the same name, and takes its place. */
static void path_add(struct explanation *explanation, struct suspect *suspect, uint64_t place)
{
	if (explanation->depth && explanation->path[explanation->depth - 1] != suspect &&
	    !strcmp(explanation->path[explanation->depth - 1]->name, suspect->name))
		explanation->depth--;
	explanation->path[explanation->depth] = suspect;
	explanation->places[explanation->depth++] = place;
}

/* Notes the capability or the security module that this return has refused with. */
static void refusal_note(const struct reader *reader, int at)
{
	const struct logged_return *logged = &reader->returns[at];
	struct explanation *explanation = reader->explanation;
	int error = -logged->outcome;

	if (error != EPERM && error != EACCES && error != EXDEV)
		return;
	if (reader->callees[at] == reader->reach->capable && !explanation->capability &&
	    logged->capability < ARRAY_SIZE(capabilities))
		explanation->capability = capabilities[logged->capability];
	if (reader->callers[at] && starts_with(reader->callers[at]->name, "security_") &&
	    !explanation->denied_by)
		explanation->denied_by = security_module_of(reader->callees[at]->name);
}

/* A refusal has led to the error only if the origin has had no success since. */
static void last_calls_note(const struct reader *reader, int at)
{
	struct explanation *explanation = reader->explanation;
	bool is_denial = reader->error == EPERM || reader->error == EACCES;
	unsigned calls = 0;

	for (int inner = at - 1, start = extent_start(reader, at); inner >= start; inner--) {
		const struct logged_return *logged = &reader->returns[inner];

		if (reader->callers[inner] == reader->callees[at]) {
			if (logged->outcome == OUTCOME_SUCCESS)
				return;
			if (!calls++ && !has_error(reader, inner)) {
				explanation->last_call = reader->callees[inner]->name;
				explanation->last_outcome = logged->outcome;
			}
		}
		if (is_denial || (calls == 1 && explanation->last_outcome == OUTCOME_FALSE))
			refusal_note(reader, inner);
	}
}

/* Whether something beneath the origin has the error, from a caller whose own return is missing. */
static enum doubt strays_doubt(const struct reader *reader, int at)
{
	for (int inner = at - 1, start = extent_start(reader, at); inner >= start; inner--) {
		const struct suspect *caller = reader->callers[inner];
		int later = inner + 1;

		if (!has_error(reader, inner) || !caller || caller->result == RESULT_NONE)
			continue;
		while (later <= at && reader->callees[later] != caller)
			later++;
		if (later > at && fate_of(reader, reader->returns[inner].site)->is_returned &&
		    (call_find(reader, reader->callees[at], caller, KERNEL_CALL) ||
		     call_find(reader, reader->callees[at], NULL, KERNEL_CALL)))
			return caller->probed_at == NEVER ? DOUBT_UNPROBED : DOUBT_MISSED;
	}
	return DOUBT_NONE;
}

static void origin_add(const struct reader *reader, const struct return_log *log, int at)
{
	struct explanation *explanation = reader->explanation;
	struct suspect *origin = reader->callees[at];
	struct coverage coverage = reach_coverage(reader->reach, origin, reader->error);

	path_add(explanation, origin,
		 suspect_error_place(origin, reader->error) ?: origin->function->symbol->address);
	last_calls_note(reader, at);
	if (log->flags & LOG_OVERFLOWED && !extent_start(reader, at)) {
		explanation->doubt = DOUBT_OVERFLOW;
	} else if (coverage.since > log->start) {
		explanation->doubt = DOUBT_UNPROBED;
		explanation->unprobed = coverage.last ? coverage.last->name : NULL;
	} else if (!explanation->doubt) {
		explanation->doubt = strays_doubt(reader, at);
	}
}

void log_explain(struct reach *reach, const suspect_vector *probed, const struct return_log *log,
		 struct explanation *explanation)
{
	struct reader reader = { reach, log->returns, .error = (int)log->error,
				 .explanation = explanation };
	struct descent descent;
	int at = NOWHERE;

	for (int i = 0; i < (int)log->count; i++) {
		reader.callees[i] = probed->items[log->returns[i].function];
		reader.callers[i] = suspect_at(reach, log->returns[i].site - 1);
		if (reader.callees[i]->is_root && has_error(&reader, i))
			at = i;
	}
	if (at == NOWHERE) {
		struct suspect *root = suspect_of_call(reach, log->call);

		if (root)
			path_add(explanation, root, root->function->symbol->address);
		explanation->doubt =
			root && root->probed_at < log->start ? DOUBT_MISSED : DOUBT_UNPROBED;
		return;
	}
	for (; descent_find(&reader, at, &descent); at = descent.callee) {
		if (explanation->depth + 3 > PATH_DEPTH_MAX) {
			explanation->doubt = DOUBT_OVERFLOW;
			break;
		}
		explanation->doubt = DOUBT_NONE;
		path_add(explanation, reader.callees[at], descent.site - 1);
		if (descent.between)
			path_add(explanation, descent.between, descent.site_between - 1);
		refusal_note(&reader, descent.callee);
	}
	origin_add(&reader, log, at);
}
