/* The calls that trace: they hand records to a callback, or print them. */
#include "ext/catalog.h"

#include "base/clock.h"
#include "ext/child.h"
#include "ext/reader.h"

#define FILL_EVERY_NS (2 * NS_PER_MS)
#define TEXT_CHUNK 65536
#define TEXT_WAIT_MS 100

/* Every function that returns a bool here has raised an exception if that is false. */
struct tracing {
	PyObject *callback;
	struct run *run;
	struct reader reader;
	struct catalog catalog;
	struct child child;
	const char *const *argv;
	uint64_t unreadable; /* records whose event was removed before they were read */
	bool (*body)(struct tracing *tracing);
};

static bool read_succeeded(struct sonde_error *error)
{
	if (error)
		none_or_raise(error, "Unable to read trace data");
	return !error;
}

static bool record_deliver(struct tracing *tracing, struct record *record)
{
	PyObject *event = catalog_find(&tracing->catalog, record_event_id(record));
	AUTO_REFERENCE PyObject *result = NULL;

	if (event == Py_None) {
		tracing->unreadable++;
		return true;
	}
	if (event)
		result = PyObject_Vectorcall(tracing->callback,
					     (PyObject *[]){ event, (PyObject *)record }, 2, NULL);
	return result && !PyErr_CheckSignals(); /* a callback in C never looks for signals itself */
}

/* Delivers records until none is due or `deadline` has passed, and says which. */
static bool records_deliver(struct tracing *tracing, uint64_t deadline, bool *idle)
{
	do {
		CLEANUP(record_release) struct record *record = NULL;

		if (!read_succeeded(reader_take(&tracing->reader, &record)))
			return false;
		*idle = !record;
		if (record && !record_deliver(tracing, record))
			return false;
	} while (!*idle && clock_now() < deadline);
	return true;
}

static bool records_flush(struct tracing *tracing, bool stopped)
{
	bool idle;

	return read_succeeded(reader_flush(&tracing->reader, stopped)) &&
	       records_deliver(tracing, UINT64_MAX, &idle);
}

/* What happened just before Ctrl-C is still held back for sorting, and is wanted most. */
static bool signals_check(struct tracing *tracing)
{
	PyObject *type, *value, *traceback;

	if (!PyErr_CheckSignals())
		return true;
	PyErr_Fetch(&type, &value, &traceback);
	if (records_flush(tracing, false)) {
		PyErr_Restore(type, value, traceback);
	} else {
		Py_XDECREF(type);
		Py_XDECREF(value);
		Py_XDECREF(traceback);
	}
	return false;
}

/* One turn of reading and delivering. `fd` cuts a wait short. */
static bool tracing_step(struct tracing *tracing, int fd)
{
	bool idle;

	if (!read_succeeded(reader_fill(&tracing->reader)) ||
	    !records_deliver(tracing, clock_now() + FILL_EVERY_NS, &idle))
		return false;
	if (idle)
		reader_wait(&tracing->reader, fd);
	return signals_check(tracing);
}

static struct sonde_error *command_start(struct tracing *tracing)
{
	struct run *run = tracing->run;
	struct sonde_error *error;
	PyThreadState *thread;

	TRY(child_fork(&tracing->child, tracing->argv));
	TRY(run_set_flag(run, "tracing_on", false));
	TRY(run_follow(run, tracing->child.pid));
	TRY(reader_discard(&tracing->reader));
	TRY(child_prepare(&tracing->child));
	TRY(run_set_flag(run, "tracing_on", true));

	/* execve may wait for a file system that another thread of this process serves. */
	thread = PyEval_SaveThread();
	error = child_release(&tracing->child);
	PyEval_RestoreThread(thread);
	return error;
}

static bool command_trace(struct tracing *tracing)
{
	struct sonde_error *error = command_start(tracing);
	uint64_t end;

	if (error)
		return none_or_raise(error, "Failed to exec '%s'", tracing->argv[0]);
	while (!child_has_exited(&tracing->child, 0))
		if (!tracing_step(tracing, tracing->child.pidfd))
			return false;

	/* A process is reported dead before it has left its CPU, which is an event too. */
	end = clock_now() + READER_WINDOW_MS * NS_PER_MS;
	while (clock_now() < end)
		if (!tracing_step(tracing, -1))
			return false;
	return read_succeeded(flag_write(run_instance(tracing->run), "tracing_on", false)) &&
	       records_flush(tracing, true);
}

static struct sonde_error *watch_start(struct run *run)
{
	TRY(run_ignore_caller(run));
	return run_set_flag(run, "tracing_on", true);
}

static bool system_trace(struct tracing *tracing)
{
	if (!read_succeeded(watch_start(tracing->run)))
		return false;
	while (tracing_step(tracing, -1))
		;
	return false;
}

static struct sonde_error *tracing_body(void *context)
{
	struct tracing *tracing = context;

	if (read_succeeded(reader_open(&tracing->reader, tracing->run)))
		tracing->body(tracing);
	return NULL;
}

/* Keeps an exception that is pending. */
static void losses_report(uint64_t lost, const char *reason)
{
	PyObject *type, *value, *traceback;

	if (!lost)
		return;
	PyErr_Fetch(&type, &value, &traceback);
	PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%llu events were lost: %s",
			 (unsigned long long)lost, reason);
	if (type)
		PyErr_Restore(type, value, traceback);
}

static PyObject *callback_find(const char *plugin, const char *name)
{
	AUTO_REFERENCE PyObject *module = PyImport_ImportModule(plugin);
	AUTO_REFERENCE PyObject *callback = NULL;

	if (!module)
		return raise_from_pending(tfs_error, "Failed to import plugin '%s'", plugin);
	callback = PyObject_GetAttrString(module, name);
	if (!callback || !PyCallable_Check(callback))
		return raise_from_pending(
			tfs_error,
			"Failed to import callback from plugin '%s': it has no function '%s'",
			plugin, name);
	return TAKE(callback);
}

/* Traces a command, or everything if `argv` is NULL. */
static PyObject *trace(const char *const *argv, const char *plugin, const char *name,
		       const char *instance)
{
	AUTO_REFERENCE PyObject *callback = callback_find(plugin, name);
	AUTO_RUN struct run *run = callback ? run_open(instance) : NULL;
	AUTO_ERROR struct sonde_error *exhausted = NULL;
	struct tracing tracing = {
		.callback = callback,
		.run = run,
		.child = CHILD_NONE,
		.argv = argv,
		.body = argv ? command_trace : system_trace,
	};
	PyThreadState *thread;
	uint64_t lost;

	if (!run)
		return NULL;
	tracing.catalog.instance = run_instance(run);

	/* A guard of its own, so that the child is dealt with even when memory runs out. */
	exhausted = memory_guard(tracing_body, &tracing);
	thread = PyEval_SaveThread();
	child_end(&tracing.child);
	PyEval_RestoreThread(thread);
	lost = reader_lost(&tracing.reader);
	reader_free(&tracing.reader);
	catalog_free(&tracing.catalog);

	if (exhausted)
		return PyErr_NoMemory();
	losses_report(lost, "the buffer was full; filter more, or raise its buffer_size_kb");
	losses_report(tracing.unreadable, "their event was removed before they were read");
	return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

FUNCTION(trace_process)
{
	const char *plugin = "__main__", *callback = "callback", *instance = NULL, **argv;
	AUTO_ARENA struct arena arena = {};
	PyObject *words;

	if (!PARSE("O|ssz", KEYWORDS("argv", "plugin", "callback", "instance"), &words, &plugin,
		   &callback, &instance))
		return NULL;
	argv = strings_from(words, &arena);
	if (!argv || !argv[0])
		return raise_from_pending(tfs_error,
					  "Failed to parse 'argv' list: give a program and "
					  "its arguments as a list of strings");
	return trace(argv, plugin, callback, instance);
}

FUNCTION(trace_shell_process)
{
	const char *plugin = "__main__", *callback = "callback", *instance = NULL;
	AUTO_REFERENCE PyObject *line = NULL;
	AUTO_FREE char *shell = memory_strdup(getenv("SHELL") ?: "");

	if (!PARSE("O&|ssz", KEYWORDS("process", "plugin", "callback", "instance"),
		   PyUnicode_FSConverter, &line, &plugin, &callback, &instance))
		return NULL;
	return trace(
		(const char *[]){ *shell ? shell : "/bin/sh", "-c", PyBytes_AS_STRING(line), NULL },
		plugin, callback, instance);
}

/* Scripts end iterate_trace() with sys.exit() in the callback, and go on after it. */
static PyObject *plain_exit_absorb(void)
{
	AUTO_REFERENCE PyObject *code = NULL;
	PyObject *type, *value, *traceback;

	if (!PyErr_ExceptionMatches(PyExc_SystemExit))
		return NULL;
	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);
	code = PyObject_GetAttrString(value, "code");
	if (code && (code == Py_None || (PyLong_CheckExact(code) && PyObject_Not(code)))) {
		Py_DECREF(type);
		Py_DECREF(value);
		Py_XDECREF(traceback);
		Py_RETURN_NONE;
	}
	PyErr_Restore(type, value, traceback);
	return NULL;
}

FUNCTION(iterate_trace)
{
	const char *plugin = "__main__", *callback = "callback", *instance = NULL;

	if (!PARSE("|ssz", KEYWORDS("plugin", "callback", "instance"), &plugin, &callback,
		   &instance))
		return NULL;
	return trace(NULL, plugin, callback, instance) ?: plain_exit_absorb();
}

static bool text_print(const char *bytes, size_t size)
{
	AUTO_REFERENCE PyObject *output = Py_XNewRef(PySys_GetObject("stdout"));
	AUTO_REFERENCE PyObject *text = text_escaped(bytes, size);
	AUTO_REFERENCE PyObject *flushed = NULL;

	if (!text || PyFile_WriteObject(text, output, Py_PRINT_RAW))
		return false;
	flushed = PyObject_CallMethod(output, "flush", NULL);
	return flushed;
}

FUNCTION(read_trace)
{
	struct pollfd pipe = { .events = POLLIN };
	AUTO_FREE char *chunk = memory_alloc(TEXT_CHUNK);
	AUTO_RUN struct run *run = NULL;
	const char *instance = NULL;

	if (!PARSE("|z", KEYWORDS("instance"), &instance))
		return NULL;
	run = run_open(instance);
	if (!run || !read_succeeded(run_open_file(run, "trace_pipe", &pipe.fd) ?: watch_start(run)))
		return NULL;
	while (!PyErr_CheckSignals()) {
		ssize_t size = read(pipe.fd, chunk, TEXT_CHUNK);

		if (size < 0 && errno != EAGAIN && errno != EINTR)
			return none_or_raise(error_errno(errno, "cannot read trace_pipe"),
					     "Unable to read trace data");
		if (size > 0 && !text_print(chunk, size))
			return NULL;
		if (size <= 0) {
			PyThreadState *thread = PyEval_SaveThread();

			poll(&pipe, 1, TEXT_WAIT_MS);
			PyEval_RestoreThread(thread);
		}
	}
	return NULL;
}

#define CALLBACK_PARAMETERS "plugin='__main__', callback='callback', instance=None"

PyMethodDef tracing_functions[] = {
	METHOD(trace_process, "argv, " CALLBACK_PARAMETERS,
	       "Run a command, and call plugin.callback(event, record) for each of its events."),
	METHOD(trace_shell_process, "process, " CALLBACK_PARAMETERS,
	       "As trace_process, for a command line that $SHELL runs."),
	METHOD(iterate_trace, CALLBACK_PARAMETERS,
	       "Call plugin.callback(event, record) for each event, until it calls sys.exit()."),
	METHOD(read_trace, "instance=None", "Print the trace as it happens, until interrupted."),
	{},
};
