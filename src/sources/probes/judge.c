/* Runs a filter's predicate from outside, on a call that a thread sleeps in. */
#include "arch/arch.h"
#include "compiler/eval/record_site.h"
#include "sources/probes/source.h"
#include "sources/syscalls/syscalls.h"
#include "tracer/sleepers.h"

_Static_assert(sizeof(struct entry) / sizeof(__u64) + SAVED_MAX <= FILTER_WORDS_MAX,
	       "a claim has no room for a filter's entry");

struct judgement {
	struct live_thread live;
	const struct call_filter_question *question;
	const struct body *body;
	struct evaluation evaluation;
	bool at_entry;
	uint8_t memory[2 * STACK_PIECE_SIZE];
};

static bool register_read(const struct judgement *judgement, unsigned number, uint64_t *value)
{
	const struct sleeper *thread = judgement->question->thread;
	const unsigned *registers =
		thread->is_compat ? arch.compat_syscall_arguments : arch.syscall_arguments;

	/* arm64 has the result where it had the first argument. */
	if (!judgement->at_entry && judgement->body->uses & USE_RESULT && number == arch.result)
		return false;
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++) {
		*value = thread->arguments[i];
		if (registers[i] == number)
			return true;
	}
	return false;
}

static bool saved_read(struct judgement *judgement, unsigned index, uint64_t *value)
{
	judgement->at_entry = true;

	bool is_known = expr_evaluate(&judgement->evaluation, judgement->body->saved[index], value);

	judgement->at_entry = false;
	return is_known;
}

static bool builtin_read(const struct call_filter_question *question, enum builtin builtin,
			 uint64_t *value)
{
	static const enum sleeper_context contexts[] = {
		[BUILTIN_UID] = SLEEPER_UID,   [BUILTIN_GID] = SLEEPER_GID,
		[BUILTIN_PPID] = SLEEPER_PPID, [BUILTIN_VPID] = SLEEPER_VPID,
		[BUILTIN_VTID] = SLEEPER_VTID, [BUILTIN_PRIO] = SLEEPER_PRIO,
		[BUILTIN_NICE] = SLEEPER_NICE,
	};

	if (builtin >= BUILTIN_CONTEXT)
		return false;
	if (builtin == BUILTIN_LATENCY)
		return (*value = question->latency) != 0;
	*value = question->thread->contexts[contexts[builtin]];
	return builtin != BUILTIN_TASK;
}

static bool leaf_read(struct live_thread *live, const struct expr *leaf, uint64_t *value)
{
	struct judgement *judgement = container_of(live, struct judgement, live);

	if (leaf->kind == EXPR_REGISTER)
		return register_read(judgement, leaf->number, value);
	if (leaf->kind == EXPR_SAVED)
		return saved_read(judgement, leaf->number, value);
	return builtin_read(judgement->question, leaf->number, value);
}

static struct value memory_read(struct live_thread *live, uint64_t address)
{
	struct judgement *judgement = container_of(live, struct judgement, live);
	size_t size = sleeper_read(judgement->question->sleepers, judgement->question->thread,
				   address, judgement->memory,
				   sizeof(judgement->memory) - address % STACK_PIECE_SIZE);

	return (struct value){ &shape_bytes, size ? VALUE_CUT : VALUE_FAULT,
			       .data = judgement->memory, .size = size };
}

/* Leaves what the filter's program at the entry would have left for the one at the exit. */
static void entry_fill(struct judgement *judgement, uint32_t tag, struct entry *entry)
{
	entry->tag = tag;
	for (uint32_t i = 0; i < judgement->body->saved_count; i++) {
		uint64_t value = 0;

		if (!saved_read(judgement, i, &value))
			entry->faults |= BIT(i);
		entry->values[i] = value;
	}
}

enum call_filter_verdict probe_judge(const void *context,
				     const struct call_filter_question *question)
{
	static const struct schema no_fields;
	const struct probe *probe = context;
	struct record header;
	uint32_t tags[SYSCALL_INDEXES] = {};

	sleeper_header(question->thread, &header);
	call_tags_fill(probe, tags);

	uint32_t tag = tags[question->index];
	struct judgement judgement = {
		.live = { leaf_read, memory_read },
		.question = question,
		.body = &probe->bodies.items[tag >> TAG_BODY_SHIFT & TAG_BODY_MASK],
		.evaluation = { &no_fields, &header, &probe->constants.bytes, &judgement.live },
	};
	uint64_t holds;

	if (expr_evaluate(&judgement.evaluation, judgement.body->predicate, &holds))
		return holds ? FILTER_ACCEPTS : FILTER_REJECTS;
	if (question->kept)
		entry_fill(&judgement, tag, (struct entry *)question->kept);
	return FILTER_WAITS;
}
