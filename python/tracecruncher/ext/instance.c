/* Makes, finds and destroys trace instances, and reads and writes their files. */
#include "ext/instance.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define FILE_LIMIT (64 << 20)

bool tracefs_require(void)
{
	const char *directory = tracefs_tracing_dir();

	if (!directory)
		PyErr_SetString(tfs_error, "Failed to find or mount tracefs; run as root");
	else if (faccessat(AT_FDCWD, directory, X_OK, AT_EACCESS))
		PyErr_Format(tfs_error, "Failed to enter %s: %s; run as root", directory,
			     strerror(errno));
	else
		return true;
	return false;
}

bool instance_find(const char *name, struct tracefs_instance **instance)
{
	struct sonde_error *error;

	if (!tracefs_require())
		return false;
	if (!name || !name[0])
		return true;
	error = name_check("instance", name);
	if (!error) {
		*instance = tracefs_instance_alloc(NULL, name);
		if (*instance)
			return true;
		error = error_new(ERROR_NOT_FOUND, "it does not exist");
	}
	none_or_raise(error, "Failed to find instance '%s'", name);
	return false;
}

bool instance_parse(PyObject *args, PyObject *kwargs, struct tracefs_instance **instance)
{
	const char *name = NULL;

	return PARSE("|z", KEYWORDS("instance"), &name) && instance_find(name, instance);
}

char *instance_path(struct tracefs_instance *instance, const char *file)
{
	return memory_printf("%s%s%s%s%s", tracefs_tracing_dir(), instance ? "/instances/" : "",
			     instance ? tracefs_instance_get_name(instance) : "",
			     file[0] ? "/" : "", file);
}

struct sonde_error *instance_read(struct tracefs_instance *instance, const char *file,
				  struct buffer *text)
{
	AUTO_FREE char *path = instance_path(instance, file);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	TRY(fd_read_all(fd, path, FILE_LIMIT, text));
	if (text->size && text->bytes[text->size - 1] == '\n')
		text->size--;
	buffer_string(text);
	return NULL;
}

/* Entries start with their time, so one that differs from `before` is new. */
static struct sonde_error *error_add_log(struct sonde_error *error,
					 struct tracefs_instance *instance, const char *before)
{
	AUTO_FREE char *entry = tracefs_error_last(instance);

	if (!entry || (before && !strcmp(before, entry)))
		return error;
	return error_suffix(error, "\n%.*s", (int)strlen(entry) - 1, entry);
}

struct sonde_error *instance_write(struct tracefs_instance *instance, const char *file, int mode,
				   const char *text)
{
	AUTO_FREE char *path = instance_path(instance, file);
	AUTO_FREE char *logged = tracefs_error_last(instance);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | mode);
	struct sonde_error *error;

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	error = fd_write_all(fd, path, text, strlen(text));
	return error ? error_add_log(error, instance, logged) : NULL;
}

struct sonde_error *flag_read(struct tracefs_instance *instance, const char *file, bool *on)
{
	AUTO_BUFFER struct buffer text = {};

	TRY(instance_read(instance, file, &text));
	*on = buffer_string(&text)[0] == '1';
	return NULL;
}

struct sonde_error *flag_write(struct tracefs_instance *instance, const char *file, bool on)
{
	return instance_write(instance, file, O_TRUNC, on ? "1" : "0");
}

struct sonde_error *instance_list(struct tracefs_instance *instance, const char *directory,
				  unsigned char type, struct arena *arena, const char ***names)
{
	AUTO_FREE char *path = instance_path(instance, directory);

	return folder_list(AT_FDCWD, path, type, arena, names);
}

PyObject *list_from_strings(const char *const *strings)
{
	AUTO_REFERENCE PyObject *list = PyList_New(0);

	for (; list && *strings; strings++)
		if (!list_add_text(list, *strings))
			return NULL;
	return TAKE(list);
}

static struct sonde_error *instance_make(const char *name, bool tracing_on)
{
	AUTO_FREE char *directory = memory_printf("instances/%s", name);
	AUTO_FREE char *file = memory_printf("%s/tracing_on", directory);
	AUTO_FREE char *clock = memory_printf("%s/trace_clock", directory);
	AUTO_FREE char *path = instance_path(NULL, directory);
	struct sonde_error *error = NULL;

	TRY(name_check("name", name));
	if (name_is_all(name))
		return error_new(ERROR_USAGE, "that 'name' stands for every instance");
	TRY(ledger_claim(&owned, LEDGER_INSTANCE, name));
	if (mkdir(path, 0750))
		error = error_errno(errno, "cannot make %s", path);
	ledger_settle(&owned, LEDGER_INSTANCE, name, !error);
	TRY(error);
	/*
	 * The default clock can differ between CPUs, which reorders the events of a task that
	 * moves.
	 */
	TRY(instance_write(NULL, clock, O_TRUNC, "mono"));
	return flag_write(NULL, file, tracing_on);
}

FUNCTION(dir)
{
	if (!PARSE_NOTHING() || !tracefs_require())
		return NULL;
	return PyUnicode_DecodeFSDefault(tracefs_tracing_dir());
}

FUNCTION(create_instance)
{
	AUTO_FREE char *made_up = memory_printf("tcrunch_%d_%" PRIx64, getpid(), clock_now());
	struct sonde_error *error;
	const char *name = NULL;
	int tracing_on = true;

	if (!PARSE("|zp", KEYWORDS("name", "tracing_on"), &name, &tracing_on) || !tracefs_require())
		return NULL;
	if (!name || !name[0])
		name = made_up;
	error = instance_make(name, tracing_on);
	if (error)
		return none_or_raise(error, "Failed to create new trace instance '%s'", name);
	return PyUnicode_FromString(name);
}

FUNCTION(get_all_instances)
{
	AUTO_REFERENCE PyObject *list = PyList_New(0);

	if (!list || !PARSE_NOTHING())
		return NULL;
	for (size_t i = 0; i < owned.entries.count; i++) {
		const struct ledger_entry *entry = &owned.entries.items[i];

		if (entry->kind == LEDGER_INSTANCE &&
		    ledger_owns(&owned, entry->kind, entry->name) &&
		    !list_add_text(list, entry->name))
			return NULL;
	}
	return PyList_Sort(list) ? NULL : TAKE(list);
}

static PyObject *instance_destroy(const char *name)
{
	struct sonde_error *error;

	if (name_is_all(name))
		error = ledger_remove_all(&owned, LEDGER_INSTANCE);
	else if (ledger_owns(&owned, LEDGER_INSTANCE, name))
		error = ledger_remove(&owned, LEDGER_INSTANCE, name);
	else
		error = error_new(ERROR_NOT_FOUND, "this process has no instance of that name");
	return none_or_raise(error, "Unable to destroy trace instances '%s'", name);
}

FUNCTION(destroy_instance)
{
	const char *name;

	return PARSE("s", KEYWORDS("name"), &name) ? instance_destroy(name) : NULL;
}

FUNCTION(destroy_all_instances)
{
	return PARSE_NOTHING() ? instance_destroy("all") : NULL;
}

FUNCTION(instance_dir)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_FREE char *path = NULL;

	if (!instance_parse(args, kwargs, &instance))
		return NULL;
	path = instance_path(instance, "");
	return string_new(path, strlen(path));
}

PyMethodDef instance_functions[] = {
	METHOD(dir, "", "Where tracefs is mounted."),
	METHOD(create_instance, "name=None, tracing_on=True",
	       "Make an instance that lasts until this process exits, and return its name."),
	METHOD(get_all_instances, "", "The names of this process's instances, sorted."),
	METHOD(destroy_instance, "name", "Remove one of this process's instances, or 'all'."),
	METHOD(destroy_all_instances, "", "Remove all of this process's instances."),
	METHOD(instance_dir, "instance=None", "An instance's directory."),
	{},
};
