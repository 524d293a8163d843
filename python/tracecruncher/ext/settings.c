/* An instance's settings: its tracer, its switch, its options and the processes that it follows. */
#include "ext/instance.h"

FUNCTION(available_tracers)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_FREE char *directory = NULL;
	AUTO_LIST char **tracers = NULL;

	if (!instance_parse(args, kwargs, &instance))
		return NULL;
	directory = instance_path(instance, "");
	tracers = tracefs_tracers(directory); /* leaves out nop, and is NULL if that is all */
	return tracers ? list_from_strings((const char *const *)tracers) : PyList_New(0);
}

FUNCTION(set_current_tracer)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *tracer = NULL, *name = NULL;
	struct sonde_error *error;

	if (!PARSE("|zz", KEYWORDS("tracer", "instance"), &tracer, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	if (!tracer || !tracer[0])
		tracer = "nop";
	error = instance_write(instance, "current_tracer", O_TRUNC, tracer);
	if (error && error->number == EINVAL) {
		error_free(error);
		return PyErr_Format(tfs_error,
				    "Tracer '%s' is not available. See available_tracers().",
				    tracer);
	}
	return none_or_raise(error, "Failed to enable tracer '%s'", tracer);
}

FUNCTION(get_current_tracer)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_BUFFER struct buffer text = {};
	struct sonde_error *error;

	if (!instance_parse(args, kwargs, &instance))
		return NULL;
	error = instance_read(instance, "current_tracer", &text);
	if (error)
		return none_or_raise(error, "Failed to get the current tracer");
	return string_new(text.bytes, text.size);
}

static PyObject *tracing_switch(PyObject *args, PyObject *kwargs, bool on)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;

	if (!instance_parse(args, kwargs, &instance))
		return NULL;
	return none_or_raise(flag_write(instance, "tracing_on", on), "Failed to %s tracing",
			     on ? "start" : "stop");
}

FUNCTION(tracing_ON)
{
	return tracing_switch(args, kwargs, true);
}

FUNCTION(tracing_OFF)
{
	return tracing_switch(args, kwargs, false);
}

FUNCTION(is_tracing_ON)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	struct sonde_error *error;
	bool on = false;

	if (!instance_parse(args, kwargs, &instance))
		return NULL;
	error = flag_read(instance, "tracing_on", &on);
	return error ? none_or_raise(error, "Failed to check if tracing is ON")
		     : PyBool_FromLong(on);
}

static struct sonde_error *option_write(struct tracefs_instance *instance, const char *option,
					bool on)
{
	AUTO_FREE char *file = memory_printf("options/%s", option);

	TRY(name_check("option", option));
	return flag_write(instance, file, on);
}

static struct sonde_error *option_read(struct tracefs_instance *instance, const char *option,
				       bool *on)
{
	AUTO_FREE char *file = memory_printf("options/%s", option);

	TRY(name_check("option", option));
	*on = false;

	/* A real option that this instance lacks is not set. A misspelt one is an error. */
	if (tracefs_option_id(option) != TRACEFS_OPTION_INVALID &&
	    !tracefs_file_exists(instance, file))
		return NULL;
	return flag_read(instance, file, on);
}

static bool option_parse(PyObject *args, PyObject *kwargs, const char **option,
			 struct tracefs_instance **instance)
{
	const char *name = NULL;

	return PARSE("s|z", KEYWORDS("option", "instance"), option, &name) &&
	       instance_find(name, instance);
}

static PyObject *option_switch(PyObject *args, PyObject *kwargs, bool on)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *option;

	if (!option_parse(args, kwargs, &option, &instance))
		return NULL;
	return none_or_raise(option_write(instance, option, on), "Failed to set option \"%s\"",
			     option);
}

FUNCTION(enable_option)
{
	return option_switch(args, kwargs, true);
}

FUNCTION(disable_option)
{
	return option_switch(args, kwargs, false);
}

FUNCTION(option_is_set)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	struct sonde_error *error;
	const char *option;
	bool on = false;

	if (!option_parse(args, kwargs, &option, &instance))
		return NULL;
	error = option_read(instance, option, &on);
	if (error)
		return none_or_raise(error, "Failed to read option \"%s\"", option);
	return PyBool_FromLong(on);
}

static PyObject *options_list(PyObject *args, PyObject *kwargs, bool only_enabled)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_REFERENCE PyObject *list = PyList_New(0);
	AUTO_ARENA struct arena arena = {};
	struct sonde_error *error;
	const char **names = NULL;

	if (!list || !instance_parse(args, kwargs, &instance))
		return NULL;
	error = instance_list(instance, "options", DT_REG, &arena, &names);
	for (; !error && *names; names++) {
		bool wanted = true;

		if (only_enabled)
			error = option_read(instance, *names, &wanted);
		if (!error && wanted && !list_add_text(list, *names))
			return NULL;
	}
	return error ? none_or_raise(error, "Failed to list options") : TAKE(list);
}

FUNCTION(supported_options)
{
	return options_list(args, kwargs, false);
}

FUNCTION(enabled_options)
{
	return options_list(args, kwargs, true);
}

static struct sonde_error *pid_format(PyObject *pid, struct buffer *text)
{
	int overflow;
	long number = PyLong_Check(pid) ? PyLong_AsLongAndOverflow(pid, &overflow) : -1;

	if (number < 0 || number > INT_MAX || PyBool_Check(pid))
		return error_new(ERROR_USAGE, "'pid' must be a process id, or a list of them");
	buffer_printf(text, "%ld ", number);
	return NULL;
}

/* Adds to the ids that the file holds. */
static struct sonde_error *pids_add(struct tracefs_instance *instance, const char *file,
				    PyObject *pids)
{
	AUTO_BUFFER struct buffer text = {};

	if (!is_sequence(pids))
		TRY(pid_format(pids, &text));
	else
		for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(pids); i++)
			TRY(pid_format(PySequence_Fast_GET_ITEM(pids, i), &text));
	return instance_write(instance, file, O_APPEND, buffer_string(&text));
}

static PyObject *pids_set(PyObject *args, PyObject *kwargs, const char *file)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *name = NULL;
	PyObject *pids;

	if (!PARSE("O|z", KEYWORDS("pid", "instance"), &pids, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	return none_or_raise(pids_add(instance, file, pids), "Failed to set PIDs for \"%s\"", file);
}

FUNCTION(set_event_pid)
{
	return pids_set(args, kwargs, "set_event_pid");
}

FUNCTION(set_ftrace_pid)
{
	return pids_set(args, kwargs, "set_ftrace_pid");
}

/* `fork` is negative to leave the options alone. */
static struct sonde_error *pids_hook(struct tracefs_instance *instance, PyObject *pids, int fork)
{
	bool has_function_tracer = tracefs_file_exists(instance, "set_ftrace_pid");

	TRY(pids_add(instance, "set_event_pid", pids));
	if (has_function_tracer)
		TRY(pids_add(instance, "set_ftrace_pid", pids));
	if (fork < 0)
		return NULL;
	TRY(option_write(instance, "event-fork", fork));
	return has_function_tracer ? option_write(instance, "function-fork", fork) : NULL;
}

FUNCTION(hook2pid)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	PyObject *pids, *fork = Py_None;
	const char *name = NULL;
	int follow;

	if (!PARSE("O|Oz", KEYWORDS("pid", "fork", "instance"), &pids, &fork, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	follow = fork == Py_None ? -1 : PyObject_IsTrue(fork);
	if (PyErr_Occurred())
		return NULL;
	return none_or_raise(pids_hook(instance, pids, follow), "Failed to hook to PID");
}

PyMethodDef setting_functions[] = {
	METHOD(available_tracers, "instance=None", "The tracers that can be set, besides nop."),
	METHOD(set_current_tracer, "tracer=None, instance=None", "Set the tracer; nop if empty."),
	METHOD(get_current_tracer, "instance=None", "The tracer in use."),
	METHOD(tracing_ON, "instance=None", "Start recording."),
	METHOD(tracing_OFF, "instance=None", "Stop recording."),
	METHOD(is_tracing_ON, "instance=None", "Whether the instance records."),
	METHOD(enable_option, "option, instance=None", "Set a trace option."),
	METHOD(disable_option, "option, instance=None", "Clear a trace option."),
	METHOD(option_is_set, "option, instance=None", "Whether a trace option is set."),
	METHOD(supported_options, "instance=None", "The names of the trace options."),
	METHOD(enabled_options, "instance=None", "The names of the trace options that are set."),
	METHOD(set_event_pid, "pid, instance=None",
	       "Add to the threads whose events are recorded."),
	METHOD(set_ftrace_pid, "pid, instance=None",
	       "Add to the threads that the function tracers follow."),
	METHOD(hook2pid, "pid, fork=None, instance=None",
	       "Both set_event_pid and set_ftrace_pid. fork says whether children are followed."),
	{},
};
