/*
 * Finds the user probes that differ only in their place, so that one program serves them all.
 *
 * Loading a program takes a millisecond or more, and attaching it hardly anything. Each member of
 * such a family stays a source with its own link, schema and counters, so it is reported and taken
 * off by itself. Its attach cookie says which member it is (bpf/routine.h).
 */
#include "base/map.h"
#include "sources/probes/source.h"

/* Each member walks the rows of all when it empties its part of their table. */
#define TABLE_MEMBERS_MAX 64

struct probe_family *family_new(void)
{
	struct probe_family *family = memory_new(struct probe_family);

	family->size = family->references = 1;
	family->program = -1;
	for (enum probe_map map = 0; map < MAP_COUNT; map++)
		family->maps[map] = -1;
	return family;
}

void family_release(struct probe_family *family)
{
	if (--family->references)
		return;
	for (enum probe_map map = 0; map < MAP_COUNT; map++)
		fd_close(&family->maps[map]);
	shared_data_free(&family->states);
	free(family);
}

struct sonde_error *family_join(struct probe_source *source)
{
	struct probe_family *family = source->family;
	size_t size = offsetof(struct probe_state, cpus[tracer_cpu_count(source->tracer)]);

	if (!family->states.memory)
		TRY(shared_data_new("state", family->size * size, &family->states));
	source->member = family->joined++;
	source->state = (void *)((char *)family->states.memory + source->member * size);
	source->state->source = source->source.id;
	return NULL;
}

/* A table with keys, or with sparse buckets, can fill up, and no probe may use another's room. */
static bool table_can_be_shared(const struct probe *probe)
{
	const struct probe_event *event = probe->events.items;

	for (uint32_t i = 0; i < event->column_count; i++)
		if (event->columns[i].is_sparse)
			return false;
	return probe_is_keyless(probe);
}

/* It must need one program, and no map that holds calls under way or facts about its place. */
static bool probe_can_share(const struct probe *probe)
{
	const struct site *site = probe->events.items[0].site;

	if (probe->events.count != 1 || site->point.kind != POINT_USER || probe->tells_callers ||
	    site->follows_calls || site->has_pointer_jump)
		return false;
	if (probe->target.kind == TARGET_RETURN && body_needs_entry(probe->bodies.items))
		return false;
	return !probe_has_table(probe) || table_can_be_shared(probe);
}

/* Appends all that its program and its maps are made from. */
static struct sonde_error *probe_describe(const struct probe *probe, const struct tracer *tracer,
					  struct buffer *out)
{
	struct program_request request = { probe, CONTEXT_REGISTERS,
					   probe->target.kind == TARGET_RETURN ? PHASE_RETURN
									       : PHASE_ENTRY,
					   .event = probe->events.items };
	AUTO_ARENA struct arena arena = {};
	struct probe_config config;
	struct code code;

	TRY(program_generate(&arena, &request, &code));
	probe_config_fill(probe, tracer, &config);

	const size_t sizes[] = { code.count, code.reference_count, probe->constants.bytes.size,
				 probe_locals_room(probe), aggregate_cell_size(probe) };

	buffer_add(out, sizes, sizeof(sizes));
	buffer_add(out, &config, offsetof(struct probe_config, zeros));
	buffer_add(out, code.instructions, code.count * sizeof(*code.instructions));
	for (const struct reference *each = code.references;
	     each < code.references + code.reference_count; each++) {
		buffer_add(out, &each->at, sizeof(each->at));
		buffer_add(out, each->name, strlen(each->name) + 1);
	}
	if (probe->constants.bytes.size)
		buffer_add(out, probe->constants.bytes.bytes, probe->constants.bytes.size);
	return NULL;
}

/* `known` has the families by their descriptions, which live in the arena. */
static struct probe_family *family_find(const struct probe *probe, const struct tracer *tracer,
					struct map *known, struct arena *arena)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error = probe_describe(probe, tracer, &text);

	/* Attaching it fails in the same way, and reports that. */
	if (error)
		return family_new();

	struct probe_family *family = map_get_bytes(known, text.bytes, text.size);

	if (family && !(probe_has_table(probe) && family->size == TABLE_MEMBERS_MAX)) {
		family->size++;
		family->references++;
		return family;
	}
	family = family_new();
	map_put_bytes(known, arena_copy(arena, text.bytes, text.size), text.size, family);
	return family;
}

void families_form(struct probe *const *probes, size_t count, const struct tracer *tracer,
		   struct probe_family **families)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_MAP struct map known = {};

	for (size_t i = 0; i < count; i++)
		families[i] = count > 1 && probe_can_share(probes[i])
				      ? family_find(probes[i], tracer, &known, &arena)
				      : family_new();
}
