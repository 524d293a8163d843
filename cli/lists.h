/* Options that take lists: of words, of ids, of users. */
#pragma once

#include "base/process.h"
#include "options.h"

/* Every use of an option as one list, between commas. NULL if there was none. */
const char *list_join(struct arena *arena, struct string_list uses);

/* The items of every use, and then NULL. */
const char **list_items(struct arena *arena, struct string_list uses);

/* The uses, split at any of `separators` and nowhere else, and then NULL. */
const char *const *list_finish(struct arena *arena, struct string_list list,
			       const char *separators);

enum id_kind {
	ID_TASK,
	ID_RECORDED_TASK, /* may be 0, the idle task */
	ID_CPU,		  /* may come as a range too: 2-3 */
};

/* `option` is for messages. Gives no ids only if the option was not used. */
struct sonde_error *ids_parse(struct arena *arena, const char *option, struct string_list uses,
			      enum id_kind kind, struct id_list *ids);

/* A user's number, from that or from a name. */
struct sonde_error *user_id_parse(const char *text, uint32_t *uid);
