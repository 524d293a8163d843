/* A source of system calls that loads nothing, and makes a plan only for a call that it meets. */
#include "sources/syscalls/decoder.h"

#include "loader/offsets.h"
#include "sources/syscalls/source.h"

struct call_decoder {
	struct syscall_source source;
	struct call_settings settings;
};

struct call_decoder *call_decoder_new(struct tracer *tracer, struct sleepers *sleepers,
				      uint32_t string_size)
{
	struct call_decoder *decoder = memory_new(struct call_decoder);

	/* Without these a socket has only its inode. */
	error_free(offsets_find(tracer_loader(tracer), OFFSETS_CALLS, &decoder->settings)
			   ?: socket_offsets_find(tracer_loader(tracer), &decoder->settings));
	decoder->source.tracer = tracer;
	decoder->source.settings = &decoder->settings;
	decoder->source.schema_options.paths = true;
	decoder->source.string_size =
		MIN(string_size ?: SYSCALL_STRING_SIZE_DEFAULT, SYSCALL_STRING_SIZE_MAX);
	decoder->source.survey.sleepers = sleepers;
	return decoder;
}

void call_decoder_free(struct call_decoder *decoder)
{
	if (!decoder)
		return;
	vector_free(&decoder->source.plans);
	arena_free(&decoder->source.arena);
	free(decoder);
}

struct record *call_decode(struct call_decoder *decoder, const struct sleeper *thread,
			   const struct schema **schema)
{
	struct record *entry = sleeper_entry_make(&decoder->source, thread, 0);

	*schema = capture_plan_of(&decoder->source, entry->event / 2)->schemas.entry;
	entry->event = 0;
	return entry;
}

void call_decoder_name_socket(struct call_decoder *decoder, const struct sleeper *thread, int fd,
			      struct buffer *name)
{
	sleeper_socket_name(&decoder->source, thread, fd, name);
}
