/* A copy's record may be lost or never sent, so pages that nobody takes must age away. */
#include "symbols/stack_pages.h"

/* More than a ring holds of them at once, so that none ages while its record is on the way. */
#define GENERATION_PAGES 4096

static void generation_free(struct map *generation)
{
	map_for_each(entry, generation) {
		vector_free((page_vector *)entry->value);
		free(entry->value);
	}
	map_free(generation);
	*generation = (struct map){};
}

void stack_pages_add(struct stack_pages *pages, const struct stack_page *page)
{
	page_vector *list = map_get(&pages->recent, page->serial);

	if (!list && pages->recent_count >= GENERATION_PAGES) {
		generation_free(&pages->older);
		*pages = (struct stack_pages){ .older = pages->recent };
	}
	if (!list) {
		list = map_remove(&pages->older, page->serial) ?: memory_new(page_vector);
		pages->recent_count += list->count;
		map_put(&pages->recent, page->serial, list);
	}
	vector_push(list, *page);
	pages->recent_count++;
}

page_vector stack_pages_take(struct stack_pages *pages, uint64_t serial)
{
	AUTO_FREE page_vector *list = map_remove(&pages->recent, serial);

	if (list)
		pages->recent_count -= list->count;
	else
		list = map_remove(&pages->older, serial);
	return list ? *list : (page_vector){};
}

void stack_pages_free(struct stack_pages *pages)
{
	generation_free(&pages->recent);
	generation_free(&pages->older);
}
