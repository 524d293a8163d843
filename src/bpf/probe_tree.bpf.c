/* Routines that keep the records of a tree's probes in logs; see tree.h. */
#include "bpf/routine.h"
#include "bpf/tree.h"

#define CLAIM_TRIES 24
/* A frame that is further above the root's than this is taken to be on another stack. */
#define SAME_STACK_DISTANCE 65536

extern const volatile struct tree_config tree_config;
extern struct tree_state tree_state;
extern struct bpf_map tree_logs, tree_owners;

static __always_inline struct tree_log *log_of(struct tree_hit *hit)
{
	return bpf_map_lookup_elem(&tree_logs, &hit->log);
}

static __always_inline struct tree_log *log_find(struct tree_hit *hit)
{
	/* An interrupt has a stack of its own, and its calls are not the thread's. */
	if (tree_config.stack_shift)
		hit->key.context = hit->frame >> tree_config.stack_shift;

	__u32 *index = bpf_map_lookup_elem(&tree_owners, &hit->key);

	if (!index)
		return NULL;
	hit->log = *index;
	return log_of(hit);
}

static __always_inline void log_send(struct tree_log *log, enum tree_end end)
{
	struct record *record = (struct record *)log->header;

	record->time = bpf_ktime_get_ns();
	record->cpu = bpf_get_smp_processor_id();
	log->chunk.end = end;
	record_submit(record, TREE_CHUNK_START + at_most(log->used, sizeof(log->steps)));
	log->chunk.sequence++;
	log->used = 0;
}

static __always_inline void log_close(struct tree_log *log, enum tree_end end)
{
	if (end == TREE_ABANDONED && tree_config.has_predicate) {
		__sync_fetch_and_add(&tree_state.abandoned, 1);
		end = TREE_REJECTED;
	}
	if (end == TREE_REJECTED)
		log->used = 0;
	if (end != TREE_REJECTED || log->chunk.sequence)
		log_send(log, end);
	bpf_map_delete_elem(&tree_owners, &log->key);
	__sync_lock_test_and_set(&log->busy, 0);
}

/* A thread mostly gets the log that it had before, which is still in the cache. */
static __always_inline struct tree_log *log_claim(struct tree_hit *hit)
{
	hit->log = (hit->key.owner + hit->key.context) * 0x9e3779b97f4a7c15ULL >> 32;

#pragma nounroll
	for (int tries = 0; tries < CLAIM_TRIES; tries++) {
		hit->log = (hit->log + tries) % TREE_LOGS;

		struct tree_log *log = log_of(hit);

		if (log && !__sync_lock_test_and_set(&log->busy, 1))
			return log;
	}
	return NULL;
}

/* At the root's entry. Returns whether the hit has a log. */
ROUTINE __u64 tree_open(struct tree_hit *hit)
{
	struct tree_log *log = log_find(hit);

	if (log && hit->frame < log->frame + tree_config.root_reenters)
		return log->is_in_root_probe = true;
	if (log)
		log_close(log, TREE_ABANDONED);
	__sync_fetch_and_add(&tree_state.roots, 1);
	log = log_claim(hit);
	if (log) {
		log->key = hit->key;
		log->frame = hit->frame;
		log->used = 0;
		log->is_in_root_probe = true;
		log->chunk = (struct tree_chunk){ hit->log, .serial = log->chunk.serial + 1 };
		record_begin((struct record *)log->header, tree_config.source, 0);
		if (!bpf_map_update_elem(&tree_owners, &hit->key, &hit->log, BPF_ANY))
			return true;
		__sync_lock_test_and_set(&log->busy, 0);
	}
	__sync_fetch_and_add(&tree_state.no_log, 1);
	return false;
}

/* At any other probe. Returns whether the hit has a log. */
ROUTINE __u64 tree_join(struct tree_hit *hit, enum tree_role role, bool is_entry)
{
	struct tree_log *log = log_find(hit);

	if (!log)
		return false;
	if (role == TREE_ROOT)
		return log->is_in_root_probe = true;
	if (tree_config.stack_shift)
		return !log->is_in_root_probe;
	if (role == TREE_CALLEE && is_entry && hit->frame - log->frame - 1 < SAME_STACK_DISTANCE) {
		log_close(log, TREE_ABANDONED);
		return false;
	}
	return true;
}

ROUTINE int tree_add(struct tree_hit *hit, struct record *record, __u64 size)
{
	struct tree_log *log = log_of(hit);

	if (!log)
		return 0;
	if (log->used > TREE_LOG_SIZE)
		log_send(log, TREE_GOES_ON);

	__u64 used = at_most(log->used, TREE_LOG_SIZE);
	struct tree_step *step = (struct tree_step *)&log->steps[used];

	size = at_most(size, TREE_RECORD_MAX);
	*step = (struct tree_step){ hit->frame, hit->exit, size };
	bpf_probe_read_kernel(step + 1, size, record);
	log->used = used + sizeof(*step) + (size + 7) / 8 * 8;
	log->is_in_root_probe = false;
	return 0;
}

/* At the root's return, after its record. Only the outermost call ends the tree. */
ROUTINE int tree_close(struct tree_hit *hit, __u64 is_wanted)
{
	struct tree_log *log = log_of(hit);

	if (log && hit->frame == log->frame)
		log_close(log, is_wanted ? TREE_RETURNED : TREE_REJECTED);
	return 0;
}

/* Returns whether a callee's probe is one of those that count. */
ROUTINE __u64 tree_is_current(__u64 generation, __u64 callee, bool is_entry)
{
	if (generation != tree_state.generation)
		return false;
	if (is_entry)
		__sync_fetch_and_add(&tree_state.hits[at_most(callee, TREE_CALLEES_MAX - 1)], 1);
	return true;
}

ROUTINE int tree_note_call(__u64 callee)
{
	tree_state.called[at_most(callee, TREE_CALLEES_MAX - 1)] = true;
	return 0;
}
