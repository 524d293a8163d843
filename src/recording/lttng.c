/* LTTng's names for the kernel's events and fields. */
#include "recording/lttng.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "sources/syscalls/table/lookup.h"

/* With no new name, the category goes in front of a name that does not start with it. */
static const struct {
	const char *category, *pattern, *name;
} tracepoints[] = {
	{ "irq", "softirq_*", NULL },
	{ "timer", "hrtimer_*", NULL },
	{ "timer", "itimer_*", NULL },
	{ "kmem", "mm_page_*", NULL },
	{ "kmem", "kmalloc*", NULL },
	{ "kmem", "kfree", NULL },
	{ "power", "*", NULL },
	{ "skb", "kfree_skb", "skb_kfree" },
	{ "skb", "consume_skb", "skb_consume" },
};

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
		if (tracepoints[i].name)
			return tracepoints[i].name;
		if (!starts_with(name, category))
			return arena_printf(arena, "%s_%s", category, name);
	}
	return name;
}

const char *lttng_call_name(const char *name, bool is_compat)
{
	return (is_compat ? renamed(compat_calls, name) : NULL) ?: syscall_inner_name(name);
}

const char *lttng_field_name(const char *category, const char *field)
{
	return is_scheduler(category) ? renamed(scheduler_fields, field) ?: field : field;
}

const char *lttng_kernel_field(const char *category, const char *field)
{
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
