/* Options that take lists: of words, of ids, of users. */
#include "lists.h"

#include <ctype.h>
#include <pwd.h>

#include "base/text.h"

const char *list_join(struct arena *arena, struct string_list uses)
{
	const char *joined = NULL;

	vector_for_each(use, &uses)
		joined = joined ? arena_printf(arena, "%s,%s", joined, *use) : *use;
	return joined;
}

const char **list_items(struct arena *arena, struct string_list uses)
{
	return list_split(arena, list_join(arena, uses));
}

const char *const *list_finish(struct arena *arena, struct string_list list, const char *separators)
{
	struct string_list all = {};

	for (size_t i = 0; i < list.count; i++) {
		char *rest = arena_strdup(arena, list.items[i]);

		for (const char *item; (item = strsep(&rest, separators));)
			string_list_add(&all, item, arena);
	}
	string_list_add(&all, NULL, arena);
	return all.items;
}

static bool range_parse(const char *text, enum id_kind kind, long *first, long *last)
{
	char *end;

	*first = *last = strtol(text, &end, 10);
	if (kind == ID_CPU && *end == '-' && isdigit((unsigned char)end[1]))
		*last = strtol(end + 1, &end, 10);
	return !*end && *first >= (kind == ID_TASK) && *first <= *last &&
	       *last <= (kind == ID_CPU ? UINT16_MAX : INT32_MAX);
}

struct sonde_error *ids_parse(struct arena *arena, const char *option, struct string_list uses,
			      enum id_kind kind, struct id_list *ids)
{
	AUTO_VECTOR id_vector found = {};
	long first, last;

	/* Each use by itself, so that -p "$(pidof name)" is refused when it comes out empty. */
	vector_for_each(use, &uses) {
		const char **item = list_split(arena, *use);

		if (!*item)
			return error_new(ERROR_USAGE, "%s was given no number", option);
		for (; *item; item++) {
			if (!range_parse(*item, kind, &first, &last))
				return error_new(ERROR_USAGE, "%s takes numbers, not '%s'", option,
						 *item);
			while (first <= last)
				vector_push(&found, (int)first++);
		}
	}
	*ids = (struct id_list){ found.count ? vector_keep(&found, arena) : NULL, found.count };
	return NULL;
}

struct sonde_error *user_id_parse(const char *text, uint32_t *uid)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);
	bool is_number = *text && !*end && number <= UINT32_MAX;
	const struct passwd *user = is_number ? NULL : getpwnam(text);

	if (!is_number && !user)
		return error_new(ERROR_USAGE, "there is no user '%s'", text);
	*uid = user ? user->pw_uid : number;
	return NULL;
}
