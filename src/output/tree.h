/* The sinks for trees of calls (event/tree_call.h). */
#pragma once

#include "event/tree_call.h"
#include "output/profile.h"

/* Repeated calls are folded, and the slowest path is marked. */
struct sink *tree_text_sink_new(struct destination destination, bool colour);

/* JSON Lines, in which a tree is one object. */
struct sink *tree_json_sink_new(struct destination destination);

/* Sums the time that each path of calls took itself, and writes that at the end. */
struct sink *tree_profile_sink_new(struct destination destination, profile_format *format);
