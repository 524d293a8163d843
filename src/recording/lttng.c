/* LTTng's names for the kernel's events and fields. */
#include "recording/lttng.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "sources/syscalls/table/lookup.h"

/*
 * LTTng's name is the kernel's with `prefix` in place of `dropped`. The first row that fits holds.
 */
static const struct {
	const char *category, *pattern, *prefix, *dropped;
} tracepoints[] = {
	{ "irq", "softirq_*", "irq_", "" },
	{ "irq_vectors", "*", "x86_irq_vectors_", "" },
	{ "timer", "hrtimer_*", "timer_", "" },
	{ "timer", "itimer_*", "timer_", "" },
	{ "kmem", "mm_page_*", "kmem_", "" },
	{ "kmem", "kmalloc*", "kmem_", "" },
	{ "kmem", "kfree", "kmem_", "" },
	{ "compaction", "mm_compaction_*", "", "mm_" },
	{ "power", "power_*", "", "" },
	{ "power", "*", "power_", "" },
	{ "net", "netif_*", "net_if_", "netif_" },
	{ "net", "napi_gro_*", "net_", "" },
	{ "skb", "kfree_skb", "skb_kfree", "kfree_skb" },
	{ "skb", "consume_skb", "skb_consume", "consume_skb" },
	{ "printk", "console", "printk_", "" },
#ifdef __x86_64__
	{ "exceptions", "page_fault_*", "x86_exceptions_", "" },
	{ "kvm", "kvm_entry", "kvm_x86_", "kvm_" },
	{ "kvm", "kvm_exit", "kvm_x86_", "kvm_" },
	{ "kvm", "kvm_inj_virq", "kvm_x86_", "kvm_" },
#endif
};

/* The bits of LTTng's `rwbs`. */
enum {
	RWBS_WRITE = 1 << 0,
	RWBS_DISCARD = 1 << 1,
	RWBS_READ = 1 << 2,
	RWBS_READ_AHEAD = 1 << 3,
	RWBS_SYNC = 1 << 5,
	RWBS_META = 1 << 6,
	RWBS_SECURE = 1 << 7,
	RWBS_FLUSH = 1 << 8,
	RWBS_FUA = 1 << 9,
	RWBS_PREFLUSH = 1 << 10,
};

#define RWBS_TEXT "rwbs_text"

struct renaming {
	const char *kernel, *lttng;
};

/* Where the 32-bit table differs from syscall_inner_name(). */
static const struct renaming compat_calls[] = {
	{ "oldstat", "stat" },	       { "oldfstat", "fstat" },
	{ "oldlstat", "lstat" },       { "olduname", "uname" },
	{ "oldolduname", "olduname" }, { "umount", "oldumount" },
	{ "_llseek", "llseek" },       { "select", "old_select" },
	{ "_newselect", "select" },    { "mmap", "old_mmap" },
	{ "mmap2", "mmap_pgoff" },     { "getrlimit", "old_getrlimit" },
	{ "ugetrlimit", "getrlimit" }, { "readdir", "old_readdir" },
	{ "sendfile", "sendfile" },    {},
};

/* What the scheduler calls a pid is a thread's id. */
static const struct renaming scheduler_fields[] = {
	{ "pid", "tid" },
	{ "prev_pid", "prev_tid" },
	{ "next_pid", "next_tid" },
	{ "old_pid", "old_tid" },
	{ "parent_pid", "parent_tid" },
	{ "child_pid", "child_tid" },
	{},
};

static const char *renamed(const struct renaming *table, const char *name)
{
	for (; table->kernel; table++)
		if (!strcmp(table->kernel, name))
			return table->lttng;
	return NULL;
}

static bool is_scheduler(const char *category)
{
	return category && !strcmp(category, "sched");
}

const char *lttng_tracepoint_name(struct arena *arena, const char *category, const char *name)
{
	for (size_t i = 0; category && i < ARRAY_SIZE(tracepoints); i++) {
		if (strcmp(tracepoints[i].category, category) != 0 ||
		    fnmatch(tracepoints[i].pattern, name, 0) != 0)
			continue;
		return arena_printf(arena, "%s%s", tracepoints[i].prefix,
				    name + strlen(tracepoints[i].dropped));
	}
	return name;
}

const char *lttng_call_name(const char *name, bool is_compat)
{
	return (is_compat ? renamed(compat_calls, name) : NULL) ?: syscall_inner_name(name);
}

const char *lttng_field_name(const char *category, const char *field)
{
	if (lttng_is_rwbs(category, field))
		return RWBS_TEXT;
	return is_scheduler(category) ? renamed(scheduler_fields, field) ?: field : field;
}

const char *lttng_kernel_field(const char *category, const char *field)
{
	if (!strcmp(field, RWBS_TEXT) && lttng_is_rwbs(category, "rwbs"))
		return "rwbs";
	/* The number exists only in a recording, and must not be mistaken for the letters. */
	if (lttng_is_rwbs(category, field))
		return RWBS_TEXT;
	for (const struct renaming *row = scheduler_fields; row->kernel; row++)
		if (is_scheduler(category) && !strcmp(row->lttng, field))
			return row->kernel;
	return field;
}

bool lttng_is_priority(const char *category, const char *field)
{
	static const char *const names[] = { "prio", "prev_prio", "next_prio", "oldprio",
					     "newprio" };

	for (size_t i = 0; is_scheduler(category) && i < ARRAY_SIZE(names); i++)
		if (!strcmp(names[i], field))
			return true;
	return false;
}

bool lttng_is_rwbs(const char *category, const char *field)
{
	return category && !strcmp(category, "block") && !strcmp(field, "rwbs");
}

/* The kernel writes F for a flush that comes first, then a letter for the operation, then flags. */
uint32_t lttng_rwbs(const char *letters, size_t size)
{
	static const uint16_t bits[UINT8_MAX + 1] = {
		['W'] = RWBS_WRITE,	 ['D'] = RWBS_DISCARD, ['R'] = RWBS_READ,
		['A'] = RWBS_READ_AHEAD, ['S'] = RWBS_SYNC,    ['M'] = RWBS_META,
		['E'] = RWBS_SECURE,
	};
	size_t operation = size > 1 && letters[0] == 'F' && strchr("WDFRNZ", letters[1]);
	uint32_t number = operation ? RWBS_PREFLUSH : 0;

	for (size_t i = operation; i < size; i++)
		if (letters[i] == 'F')
			number |= i == operation ? RWBS_FLUSH : RWBS_FUA;
		else
			number |= bits[(uint8_t)letters[i]];
	return number;
}

static const char *call_event_name(struct arena *arena, const struct schema *schema,
				   const char *half)
{
	bool is_compat = schema->category && !strcmp(schema->category, "compat");

	if (schema->label)
		return arena_printf(arena, "%s_%s", schema->label, half);
	return arena_printf(arena, "%ssyscall_%s_%s", is_compat ? "compat_" : "", half,
			    lttng_call_name(schema->name, is_compat));
}

const char *lttng_event_name(struct arena *arena, const struct schema *schema)
{
	if (schema->kind == EVENT_CALL_ENTRY || schema->kind == EVENT_CALL_EXIT)
		return call_event_name(arena, schema,
				       schema->kind == EVENT_CALL_ENTRY ? "entry" : "exit");
	if (schema->label)
		return schema->label;
	switch (schema->kind) {
	case EVENT_TRACEPOINT:
		return lttng_tracepoint_name(arena, schema->category, schema->name);
	case EVENT_RETURN:
		return arena_printf(arena, "%s_exit", schema->name);
	case EVENT_SIGNAL:
		return "sonde_signal";
	case EVENT_EXIT:
		return "sonde_exit";
	default:
		return schema->name;
	}
}
