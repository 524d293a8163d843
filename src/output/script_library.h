/* Shows what a script's library gives, and its formats, as bpftrace does. */
#pragma once

#include "event/script_shape.h"
#include "output/printer.h"

/* script_kinds.c */

/* Traced text. Unless the printer is raw, control characters but newlines and tabs are escaped. */
void script_traced(const struct printer *printer, struct buffer *out, const void *bytes,
		   size_t size);

/* A value whose shape is SHOW_SCRIPT. In a key of JSON, a stack's frames are not indented. */
void script_kind_show(struct printer *printer, struct buffer *out, struct value value,
		      bool is_indented);

/* The bytes of a SCRIPT_BUFFER, as an array. */
struct value script_buffer_bytes(struct value buffer);

/* A SCRIPT_BUFFER under %r, or under %rx or %rh if `style` is that letter. */
void script_buffer_show(struct buffer *out, struct value buffer, char style);

/* script_cgroups.c: "unified:/a,cpu:/", for the hierarchies whose names match `filter`. */
void cgroup_paths_show(const struct printer *printer, struct buffer *out, uint64_t id,
		       const char *filter);

/* script_format.c: the whole of the event's format, with its values. */
void script_message(struct printer *printer, struct buffer *out, const struct view *view);

/* The frames of a SCRIPT_DEPTH. Gives false if its stack was cut or lost. */
bool script_depth_count(struct value value, uint64_t *depth);
