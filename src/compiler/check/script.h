/*
 * A script, compiled as far as possible without the kernel: probes, and the maps that they share.
 */
#pragma once

#include "compiler/check/probe.h"

/* Of a tseries(). Any other map has no slots. */
struct series {
	uint64_t interval, slots;
	bool keeps_last; /* value of each interval, rather than their aggregate */
};

/* A named map. Its types are inferred from all its uses, and only ever grow. */
struct script_map {
	const char *name; /* with its @ */
	bool is_assigned, is_keyless;
	bool is_overwritten; /* somewhere it is changed other than by adding to it */
	bool is_read;	     /* somewhere a program reads it, or deletes from it */
	uint32_t max_keys;
	bool is_lru; /* when it is full, a new key takes the place of an old one */
	const struct type *key, *value; /* NULL until they are known */
	const struct shape *key_shape, *value_shape;

	/* With these, a key has a row of cells, and `value` is what they take. */
	struct map_column *columns;
	uint32_t column_count;
	struct series series;

	uint32_t key_size, value_size; /* in the kernel's map. Without a key, it is a zero word */

	uint32_t index;	 /* in the order of first use */
	bool is_drained; /* it is printed and then reset */

	/* By which programs name each side of it, and of its spill. */
	const char *sides[2], *spills[2];
};

/* In the kernel's map, where the slot of a series follows the script's key. */
static inline uint32_t script_map_key_size(const struct script_map *map)
{
	return map->key_size + (map->series.slots ? sizeof(uint64_t) : 0);
}

/* Whether it is two maps in the kernel, used in turn; see sources/probes/script_maps.c. */
static inline bool script_map_alternates(const struct script_map *map)
{
	return map->is_drained && !map->series.slots;
}

/* An aggregate with no more keys than this is small enough to be made whole. */
#define PREALLOCATED_KEYS_MAX 1024

/* Whether the kernel has all its elements from the start. */
static inline bool script_map_is_preallocated(const struct script_map *map)
{
	bool is_small = map->is_keyless || (map->columns && map->max_keys <= PREALLOCATED_KEYS_MAX);

	return map->is_lru || (is_small && !map->series.slots);
}

/* A program can name only 64 of the kernel's maps. Past these, only a series gets a spill. */
#define SPILLING_MAPS_MAX 8

/*
 * The kernel keeps only a few pages of per-CPU memory at hand, which a burst of new keys uses up.
 * A row that it cannot make then goes to the *spill*, a hash that all CPUs share.
 */
static inline bool script_map_spills(const struct script_map *map)
{
	return map->columns && column_buckets(map->columns) <= HISTOGRAM_BUCKETS &&
	       !script_map_is_preallocated(map) && !map->is_read &&
	       (map->index < SPILLING_MAPS_MAX || map->series.slots);
}

/* CPUs share the rows of a large histogram, and of a map that would need a spill and has none. */
static inline bool script_map_is_per_cpu(const struct script_map *map)
{
	return map->columns && column_buckets(map->columns) <= HISTOGRAM_BUCKETS &&
	       (script_map_is_preallocated(map) || script_map_spills(map));
}

/* What a script's programs and user space tell each other while it runs. */
struct script_control {
	uint64_t exits; /* not 0 once exit() has been called */
	uint64_t status;
	uint64_t sides[]; /* 0 or 1, by the index of a map */
};

/* What goes wrong at a hit is counted for each line, in rows of this many counters. */
enum mishap {
	MISHAP_FAULT,	  /* a value could not be had, and 0 or "" stood in */
	MISHAP_MAP_FULL,  /* an update was refused */
	MISHAP_LONG_LOOP, /* the hit took more than LOOP_TURNS_MAX turns */
	MISHAP_COUNT
};

/* A variable that belongs to its whole probe, which is known by its options. */
struct hoisted {
	const struct probe_options *probe;
	const struct token *name;
};

/* All probes are checked again and again, until a pass learns nothing about a type. */
struct inference {
	struct map variables; /* by declaration and site, to a `const struct type *` */
	struct map records;   /* by site, to the layouts of the script's own structs */
	VECTOR(struct hoisted) hoisted;
	bool has_learnt;
	bool guesses;	 /* a map that only depends on itself, as in @n = @n + 1, is an integer */
	bool is_waiting; /* the error on its way up is only that a type is not known yet */
	struct sonde_error *first_wait;
};

struct line_start {
	uint32_t file, offset;
};

struct script {
	struct arena arena;
	const char *text;
	struct script_syntax syntax;
	const char *path; /* of its file, or NULL */
	bool is_unsafe;
	struct script_config config;
	VECTOR(struct line_start)
	line_starts; /* of its own text, and then of each file that it reads */
	VECTOR(struct probe *) probes;
	VECTOR(struct script_map *) maps; /* by name, once it is compiled */
	struct inference inference;
	struct script_context *context; /* NULL until a value of the library needs it */
};

/* The script refers to the finder's sites, so it must be freed first. */
struct sonde_error *script_compile(struct finder *finder, const char *text,
				   const struct script_input *input,
				   const struct warnings *warnings, struct script **script);
void script_free(struct script *script);
DEFINE_CLEANUP(struct script *, script_free)

/* The line that a span starts on, as an index of `line_starts`. */
uint32_t script_line(const struct script *script, struct span span);

/* "line 7", or "PATH:7" in an imported file. The caller frees it. */
char *script_line_name(const struct script *script, uint32_t line);
