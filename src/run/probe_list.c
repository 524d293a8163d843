/* One-line probes as the source of a run. */
#include "run/probe_list.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "compiler/parse/probe_file.h"
#include "run/call_source.h"

static struct sonde_error *file_compile(struct probe_list *list, const char *path,
					const struct probe_options *options)
{
	bool is_input = !strcmp(path, "-");
	AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	AUTO_VECTOR probe_text_vector texts = {};
	AUTO_BUFFER struct buffer bytes = {};

	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	TRY(fd_read_all(fd, path, PROBE_FILE_SIZE_MAX, &bytes));
	TRY(error_prefix(probe_file_split(&list->arena, buffer_string(&bytes), bytes.size, &texts),
			 "%s", path));
	if (!texts.count)
		return error_new(ERROR_PROBE, "%s holds no probe", path);
	vector_for_each(text, &texts) {
		struct sonde_error *error =
			probes_compile(list->compiled, text->text, options, NULL);

		if (error)
			return error_prefix(error, "%s:%u", path,
					    probe_text_line(text, error->span));
	}
	return NULL;
}

static struct sonde_error *texts_compile(struct probe_list *list,
					 const struct probe_options *options)
{
	const char *const *texts = list->texts;

	for (size_t i = 0; texts && texts[i]; i++) {
		struct sonde_error *error = probes_compile(
			list->compiled, arena_strdup(&list->arena, texts[i]), options, NULL);

		if (error && i && !strpbrk(texts[i], " :/") && !strchr(texts[i - 1], ' '))
			return error_suffix(error, "if it belongs to the probe before it, put the "
						   "whole probe in single quotes");
		TRY(error);
	}
	return NULL;
}

static struct sonde_error *listing_write(const struct probe_list *list)
{
	AUTO_BUFFER struct buffer listing = {};

	TRY(probes_listing(list->compiled, &listing));
	return fd_write_all(list->listing, "the terminal", listing.bytes, listing.size);
}

static struct sonde_error *probe_list_prepare(struct run_source *source,
					      const struct run_spec *spec,
					      const struct run_target *target,
					      struct run_traits *traits)
{
	struct probe_list *list = container_of(source, struct probe_list, source);
	struct probe_options options = {
		.string_size = spec->context.string_size,
		.binary_compare = list->binary_compare,
		.extras = run_spec_extras(spec),
		.filter = list->filter,
		.label = list->label,
		.selects_hits = selection_is_set(&spec->stages.selection),
		.all_fields = run_spec_records(spec) || spec->output.format == FORMAT_PERFETTO,
	};

	list->finder.processes = target->processes;
	list->finder.program = target->program;
	list->finder.warnings = spec->warnings;
	list->compiled = probes_new(&list->finder);
	for (const char *const *path = list->files; path && *path; path++)
		TRY(file_compile(list, *path, &options));
	TRY(texts_compile(list, &options));
	if (list->listing)
		TRY(listing_write(list));

	struct probes_traits found = probes_traits(list->compiled);

	if ((list->attach.interval || list->attach.top) && !found.has_aggregates)
		return error_new(ERROR_USAGE, "%s is for probes with an aggregate, such as count()",
				 list->attach.interval ? "--interval" : "--top");
	traits->has_calls |= found.has_calls;
	traits->has_messages |= found.has_actions;
	traits->has_tables |= found.has_aggregates;
	traits->has_histograms |= found.has_histograms;
	traits->names_user_code |= found.names_user_code;
	traits->sends_nothing |= found.sends_nothing;
	traits->sends_slowly |= found.sends_slowly;
	traits->sees_kernel |= found.sees_kernel;
	traits->needs_raw_calls |= found.needs_raw_calls;
	return NULL;
}

static struct sonde_error *probe_list_attach(struct run_source *source, const struct run_spec *spec,
					     struct tracer *tracer)
{
	struct probe_list *list = container_of(source, struct probe_list, source);
	struct syscall_options calls = run_spec_calls(spec);
	struct attach_options options = list->attach;

	options.calls = &calls;
	return probes_attach(list->compiled, tracer, &options);
}

static void probe_list_free(struct run_source *source)
{
	struct probe_list *list = container_of(source, struct probe_list, source);

	probes_free(TAKE(list->compiled));
	arena_free(&list->arena);
}

const struct run_source_ops probe_list_ops = { probe_list_prepare, probe_list_attach,
					       probe_list_free };
