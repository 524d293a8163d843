/* LTTng's names for the kernel's events and fields. */
#pragma once

#include "event/schema.h"

/* The kernel's priorities are recorded less this. */
#define LTTNG_PRIORITY_BASE 100

/* "irq_softirq_entry" for irq:softirq_entry; `name` itself for most. Match globs against both. */
const char *lttng_tracepoint_name(struct arena *arena, const char *category, const char *name);

/* The kernel's inner name for a call: "newfstat" for "fstat"; `name` itself for most. */
const char *lttng_call_name(const char *name, bool is_compat);

/* "prev_tid" for the scheduler's "prev_pid"; `field` itself for most. */
const char *lttng_field_name(const char *category, const char *field);

/* The other way, for filters: the kernel's field for either spelling. */
const char *lttng_kernel_field(const char *category, const char *field);

/* Whether this field is recorded less LTTNG_PRIORITY_BASE. */
bool lttng_is_priority(const char *category, const char *field);

/* Whether this is a block request's kind, which the kernel has as letters and LTTng as bits. */
bool lttng_is_rwbs(const char *category, const char *field);
uint32_t lttng_rwbs(const char *letters, size_t size);

/* What an event is called in a recording. */
const char *lttng_event_name(struct arena *arena, const struct schema *schema);
