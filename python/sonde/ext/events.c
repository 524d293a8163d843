/* sonde.Events: a handle of libsonde, as an iterator and a context manager. */
#include "module.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "output/json_totals.h"
#include "tracer/tracer.h"

/* How long a wait goes on before Python's signal handlers get their turn. */
#define SLICE_MS 50

/* Runs a statement that uses the handle, while other threads run Python. */
#define WITHOUT_GIL(self, statement)                                                               \
	do {                                                                                       \
		(self)->busy = true;                                                               \
		PyThreadState *thread_ = PyEval_SaveThread();                                      \
		statement;                                                                         \
		PyEval_RestoreThread(thread_);                                                     \
		(self)->busy = false;                                                              \
	} while (0)

static void warning_keep(void *context, const char *message)
{
	buffer_add(context, message, strlen(message) + 1);
}

static bool warning_log(PyObject *message)
{
	AUTO_REFERENCE PyObject *owned = message;
	AUTO_REFERENCE PyObject *logging = owned ? PyImport_ImportModule("logging") : NULL;
	AUTO_REFERENCE PyObject *logger =
		logging ? PyObject_CallMethod(logging, "getLogger", "s", "sonde") : NULL;
	AUTO_REFERENCE PyObject *result =
		logger ? PyObject_CallMethod(logger, "warning", "sO", "%s", owned) : NULL;

	return result;
}

static void totals_copy(struct events *self, const struct sonde *sonde)
{
	if (!sonde || self->has_whole_totals)
		return;
	self->epoch_offset = sonde->epoch_offset;
	if (self->totals.lost != sonde->totals.lost ||
	    self->totals.gap_count != sonde->totals.gap_count)
		self->totals = sonde->totals;
}

/* Logs what the command would say on standard error, and then raises the error, if any. */
static bool outcome_report(struct events *self, struct sonde_error *failure)
{
	AUTO_ERROR struct sonde_error *error = failure;
	AUTO_BUFFER struct buffer warnings = self->warnings;
	bool ended = !self->sonde || self->sonde->phase == PHASE_STOPPED;

	self->warnings = (struct buffer){};
	totals_copy(self, self->sonde);
	for (size_t at = 0; at < warnings.size; at += strlen(warnings.bytes + at) + 1)
		if (!warning_log(string_new(warnings.bytes + at, strlen(warnings.bytes + at))))
			return false;
	if (ended && self->totals.lost && !self->told_losses) {
		self->told_losses = true;
		if (!warning_log(PyUnicode_FromFormat("events lost: %llu",
						      (unsigned long long)self->totals.lost)))
			return false;
	}
	return !error || error_raise(TAKE(error));
}

struct request {
	enum handle_kind kind;
	PyObject *targets, *keywords;
};

static PyObject *request_run(void *object, void *argument)
{
	struct events *self = object;
	const struct request *request = argument;
	struct sonde_options options = { sizeof(options), .note = warning_keep,
					 .context = &self->warnings };
	AUTO_ARENA struct arena arena = {};
	const char *const *targets = (const char *[]){ NULL };
	struct sonde_error *error;

	if (!keywords_parse(request->keywords, request->kind, &arena, &options) ||
	    (request->targets &&
	     !strings_parse(request->targets,
			    request->kind == HANDLE_TRACE ? "a probe" : "the first argument",
			    &arena, &targets)))
		return NULL;
	WITHOUT_GIL(self, error = handle_open(request->kind, targets, &options, &self->sonde)
					  ?: sonde_start(self->sonde));
	if (!outcome_report(self, error))
		return NULL;
	self->store = store_new(self->sonde->keeper);
	if (!self->store)
		return NULL;
	self->sonde->lends_keeper = true;
	self->store->keeper->printer.raw = true;
	self->store->keeper->printer.exact = true;
	return Py_NewRef(self);
}

PyObject *events_open(enum handle_kind kind, PyObject *targets, PyObject *keywords)
{
	AUTO_REFERENCE PyObject *object = PyType_GenericAlloc(&events_type, 0);
	struct events *self = (struct events *)object;

	if (!self)
		return NULL;
	self->status = -1;
	if (kind == HANDLE_READ) {
		self->path = Py_NewRef(targets);
		self->keywords = keywords ? PyDict_Copy(keywords) : PyDict_New();
		if (!self->keywords)
			return NULL;
	}
	return guarded(request_run, self, &(struct request){ kind, targets, keywords });
}

static void handle_close(struct events *self)
{
	struct sonde *sonde = TAKE(self->sonde);
	int status = -1, running = 0;

	if (!sonde || sonde->process != getpid())
		return;
	totals_copy(self, sonde);
	WITHOUT_GIL(self, (running = handle_leave_command(sonde, &status), sonde_close(sonde)));
	self->command = running;
	self->status = status;
}

static bool usable(const struct events *self)
{
	if (!self->sonde)
		return error_raise(error_new(ERROR_USAGE, "these events are closed"));
	if (self->busy)
		return error_raise(
			error_new(ERROR_USAGE, "another thread is reading these events"));
	return true;
}

/* Does what other threads asked for meanwhile. */
static struct sonde_error *wishes_grant(struct events *self)
{
	struct sonde_error *error = NULL;

	if (self->wants_stop && !self->wants_close)
		WITHOUT_GIL(self, error = sonde_stop(self->sonde));
	self->wants_stop = false;
	if (self->wants_close)
		handle_close(self);
	return error;
}

/* Runs Python code, after which the handle may be closed or in another thread's hands. */
static bool refill(struct events *self, int timeout_ms)
{
	struct sonde_error *error;

	WITHOUT_GIL(self, error = handle_refill(self->sonde, timeout_ms));
	return outcome_report(self, error_first(error, wishes_grant(self))) &&
	       !PyErr_CheckSignals();
}

const struct sonde_event *events_take(struct events *self)
{
	while (usable(self)) {
		const struct sonde_event *event = handle_take(self->sonde);

		if (event || sonde_ended(self->sonde))
			return event;
		if (!refill(self, SLICE_MS) || !self->sonde)
			break;
	}
	return NULL;
}

static PyObject *events_next(PyObject *object)
{
	struct events *self = (struct events *)object;
	const struct sonde_event *event = events_take(self);

	return event ? event_new(self->store, event) : NULL;
}

/* None is no limit. */
static bool deadline_parse(PyObject *timeout, uint64_t *deadline)
{
	double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);

	if (PyErr_Occurred())
		return false;
	if (!(seconds >= 0))
		return error_raise(error_new(ERROR_USAGE, "a timeout cannot be negative"));
	*deadline = clock_now() + (uint64_t)(MIN(seconds, (double)UINT32_MAX) * NS_PER_S);
	return true;
}

static int slice_until(uint64_t deadline)
{
	uint64_t now = clock_now();

	return now < deadline ? (int)MIN((deadline - now) / NS_PER_MS + 1, SLICE_MS) : 0;
}

static PyObject *events_poll(PyObject *object, PyObject *arguments, PyObject *keywords)
{
	struct events *self = (struct events *)object;
	AUTO_REFERENCE PyObject *list = PyList_New(0);
	PyObject *timeout = NULL;
	uint64_t deadline = 0;

	if (!list ||
	    !PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:poll",
					 (char *[]){ "timeout", NULL }, &timeout) ||
	    (timeout && !deadline_parse(timeout, &deadline)))
		return NULL;
	for (bool waited = false; usable(self); waited = true) {
		for (const struct sonde_event *event; (event = handle_take(self->sonde));) {
			AUTO_REFERENCE PyObject *item = event_new(self->store, event);

			if (!item || PyList_Append(list, item))
				return NULL;
		}
		if (PyList_GET_SIZE(list) || sonde_ended(self->sonde) ||
		    (waited && !slice_until(deadline)))
			return TAKE(list);
		if (!refill(self, slice_until(deadline)))
			return NULL;
		if (!self->sonde)
			return TAKE(list);
	}
	return NULL;
}

static PyObject *events_stop(PyObject *object, PyObject *unused)
{
	struct events *self = (struct events *)object;

	(void)unused;
	self->wants_stop = true;
	if (self->sonde && !self->busy && !outcome_report(self, wishes_grant(self)))
		return NULL;
	Py_RETURN_NONE;
}

static PyObject *status_new(int status)
{
	return status < 0 ? Py_NewRef(Py_None) : PyLong_FromLong(status);
}

/* Waits for a command that has outlived close(). False if a signal's handler has raised. */
static bool command_wait(struct events *self)
{
	int pid = self->command, status;
	PyThreadState *thread = PyEval_SaveThread();
	int reaped = waitpid(pid, &status, 0), number = errno;

	PyEval_RestoreThread(thread);
	if (reaped < 0 && number == EINTR)
		return !PyErr_CheckSignals();
	if (reaped > 0)
		self->status =
			WIFSIGNALED(status) ? STATUS_SIGNAL(WTERMSIG(status)) : WEXITSTATUS(status);
	self->command = 0;
	return true;
}

static PyObject *events_wait(PyObject *object, PyObject *unused)
{
	struct events *self = (struct events *)object;
	bool ended = false;

	(void)unused;
	while (self->sonde && !ended) {
		if (!usable(self))
			return NULL;
		WITHOUT_GIL(self, ended = handle_command_ended(self->sonde, SLICE_MS));
		if (ended)
			self->status = sonde_wait(self->sonde);
		if (!outcome_report(self, wishes_grant(self)) || PyErr_CheckSignals())
			return NULL;
	}
	while (self->command)
		if (!command_wait(self))
			return NULL;
	return status_new(self->status);
}

static PyObject *events_close(PyObject *object, PyObject *unused)
{
	struct events *self = (struct events *)object;

	(void)unused;
	self->wants_close = true;
	/* After a fork, the thread that was busy does not exist. */
	while (self->busy && self->sonde && self->sonde->process == getpid()) {
		PyThreadState *thread = PyEval_SaveThread();

		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
		PyEval_RestoreThread(thread);
	}
	handle_close(self);
	return self->busy || outcome_report(self, NULL) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *events_enter(PyObject *object, PyObject *unused)
{
	(void)unused;
	return Py_NewRef(object);
}

static PyObject *events_fileno(PyObject *object, PyObject *unused)
{
	struct events *self = (struct events *)object;

	(void)unused;
	if (!self->sonde || self->path)
		return error_raise(error_new(ERROR_USAGE, "only running traces have a descriptor"));
	return PyLong_FromLong(sonde_fd(self->sonde));
}

/* `again` has read the same recording to its end. */
static void totals_adopt(struct events *self, const struct events *again)
{
	self->totals = again->totals;
	self->has_whole_totals = true;
}

static PyObject *events_columns(PyObject *object, PyObject *argument)
{
	struct events *self = (struct events *)object;
	const char *name;

	if (!PyArg_Parse(argument, "s:columns", &name))
		return NULL;
	if (!self->path)
		return columns_collect(self, name);

	AUTO_REFERENCE PyObject *again = events_open(HANDLE_READ, self->path, self->keywords);
	PyObject *columns = again ? columns_collect((struct events *)again, name) : NULL;

	if (columns)
		totals_adopt(self, (struct events *)again);
	return columns;
}

static PyObject *events_to_dataframe(PyObject *object, PyObject *unused)
{
	struct events *self = (struct events *)object;
	AUTO_REFERENCE PyObject *frames = PyImport_ImportModule("sonde._frames");
	AUTO_REFERENCE PyObject *source =
		frames && self->path ? events_open(HANDLE_READ, self->path, self->keywords)
				     : Py_XNewRef(frames ? object : NULL);
	PyObject *frame =
		source ? PyObject_CallMethod(frames, "frame_of_events", "O", source) : NULL;

	(void)unused;
	if (frame && self->path)
		totals_adopt(self, (struct events *)source);
	return frame;
}

static PyObject *events_report(PyObject *object, PyObject *argument)
{
	struct events *self = (struct events *)object;
	const char *format, *bytes;
	size_t size;

	if (!PyArg_Parse(argument, "s:_report", &format) || !usable(self))
		return NULL;

	struct sonde_error *error = sonde_report(self->sonde, format, &bytes, &size);

	return error ? error_raise(error) : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
}

static PyObject *lost_get(PyObject *object, void *unused)
{
	struct events *self = (struct events *)object;

	(void)unused;
	return PyLong_FromUnsignedLongLong(self->totals.lost);
}

static PyObject *incomplete_get(PyObject *object, void *unused)
{
	(void)unused;
	return PyBool_FromLong(((struct events *)object)->totals.gap_count != 0);
}

static PyObject *losses_build(void *object, void *unused)
{
	const struct events *self = object;
	AUTO_BUFFER struct buffer text = {};

	(void)unused;
	buffer_add_char(&text, '{');
	json_totals(&text, &self->totals, self->epoch_offset);
	buffer_add(&text, "}", sizeof("}"));

	AUTO_REFERENCE PyObject *json = PyImport_ImportModule("json");

	return json ? PyObject_CallMethod(json, "loads", "s", text.bytes) : NULL;
}

static PyObject *losses_get(PyObject *object, void *unused)
{
	return guarded(losses_build, object, unused);
}

static PyObject *ended_get(PyObject *object, void *unused)
{
	struct events *self = (struct events *)object;

	(void)unused;
	return PyBool_FromLong(!self->sonde || (!self->busy && sonde_ended(self->sonde)));
}

static void events_free(PyObject *object)
{
	struct events *self = (struct events *)object;

	handle_close(self);
	if (self->command)
		process_reap_later(self->command);
	buffer_free(&self->warnings);
	Py_XDECREF(self->store);
	Py_XDECREF(self->path);
	Py_XDECREF(self->keywords);
	PyObject_Free(self);
}

static PyMethodDef methods[] = {
	{ "poll", (PyCFunction)(void (*)(void))events_poll, METH_VARARGS | METH_KEYWORDS,
	  "poll($self, /, timeout=0)\n--\n\n"
	  "The events that are ready, waiting so many seconds for the first. None is no limit." },
	{ "columns", events_columns, METH_O,
	  "columns($self, event, /)\n--\n\n"
	  "The events of this name as a dict of NumPy arrays: all of a recording's, or the rest of a trace's." },
	{ "to_dataframe", events_to_dataframe, METH_NOARGS,
	  "to_dataframe($self, /)\n--\n\n"
	  "Events of every name as a DataFrame: all of a recording's, or the rest of a trace's." },
	{ "_report", events_report, METH_O, NULL },
	{ "fileno", events_fileno, METH_NOARGS,
	  "fileno($self, /)\n--\n\nA descriptor that is readable when poll() has work." },
	{ "stop", events_stop, METH_NOARGS,
	  "stop($self, /)\n--\n\nEnd tracing. The events so far and those of aggregates still come." },
	{ "wait", events_wait, METH_NOARGS,
	  "wait($self, /)\n--\n\nWait for the command, and return its status as a shell would." },
	{ "close", events_close, METH_NOARGS,
	  "close($self, /)\n--\n\nDetach everything. A command that still runs goes on." },
	{ "__enter__", events_enter, METH_NOARGS, NULL },
	{ "__exit__", events_close, METH_VARARGS, NULL },
	{},
};

static PyGetSetDef attributes[] = {
	{ "lost", lost_get, NULL, "How many events were lost so far.", NULL },
	{ "incomplete", incomplete_get, NULL,
	  "Whether hits may be missing that `lost` does not count.", NULL },
	{ "losses", losses_get, NULL,
	  "The losses by cause and the gaps so far, as in the JSON summary.", NULL },
	{ "ended", ended_get, NULL, "Whether the last event has been taken.", NULL },
	{},
};

PyTypeObject events_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "sonde.Events",
	.tp_doc = "The events of a trace or a recording, in time order.",
	.tp_basicsize = sizeof(struct events),
	.tp_dealloc = events_free,
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_iter = PyObject_SelfIter,
	.tp_iternext = events_next,
	.tp_methods = methods,
	.tp_getset = attributes,
};
