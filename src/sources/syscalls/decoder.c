/* A source of system calls that loads nothing, and makes a plan only for a call that it meets. */
#include "sources/syscalls/decoder.h"

#include "sources/syscalls/source.h"

struct call_decoder {
	struct syscall_source source;
};

struct call_decoder *call_decoder_new(struct sleepers *sleepers, uint32_t string_size)
{
	struct call_decoder *decoder = memory_new(struct call_decoder);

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

static struct plan_origin origin_of(const struct sleeper *thread)
{
	enum syscall_abi abi = thread->is_compat ? ABI_COMPAT : ABI_NATIVE;
	struct plan_origin origin = { .index = SYSCALL_INDEX(abi, thread->number) };
	struct syscall call;

	if (!syscall_by_number(abi, thread->number, &call))
		return origin;
	origin.row = call.row;
	for (const struct variant *variant = call.row->variants;
	     variant && variant->conditions[0].mask && !origin.variant; variant++)
		if (variant_applies(variant, thread->arguments))
			origin.variant = variant;
	return origin;
}

struct record *call_decode(struct call_decoder *decoder, const struct sleeper *thread,
			   const struct schema **schema)
{
	struct syscall_source *source = &decoder->source;
	struct plan_origin origin = origin_of(thread);
	uint32_t plan = 0;

	while (plan < source->plans.count && (source->plans.items[plan].index != origin.index ||
					      source->plans.items[plan].variant != origin.variant))
		plan++;
	if (plan == source->plans.count)
		vector_push(&source->plans, origin);
	*schema = capture_plan_of(source, plan)->schemas.entry;
	return sleeper_entry_make(source, thread, plan, 0);
}
