/* Reads /proc/kallsyms into one buffer, and parses it in place. */
#include "symbols/kallsyms.h"

#include <fcntl.h>

#include "base/file.h"

#define KALLSYMS_LIMIT ((size_t)1 << 30)

/* kallsyms gives no sizes, so this bounds the last symbol of a module or of a run of its code. */
#define MODULE_SYMBOL_SIZE_MAX 65536

static int address_compare(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->name < b->name ? -1 : a->name > b->name;
}

/* A line is "ADDRESS TYPE NAME", and for a module "\t[MODULE]" after that. */
static void line_parse(struct kallsyms *kallsyms, char *line, char *end)
{
	struct kernel_symbol symbol = {};

	for (; line < end && *line != ' '; line++)
		symbol.address = symbol.address << 4 | ((*line & 15) + (*line > '9' ? 9 : 0));
	if (end - line < 4)
		return;
	symbol.is_text = (line[1] | ' ') == 't' || (line[1] | ' ') == 'w';
	symbol.is_global = line[1] < 'a';
	symbol.name = line + 3;
	*end = '\0';

	/* A kernel whose data section is marked as executable lists its variables as text. */
	if (*symbol.name == '_' && end - symbol.name == strlen("_sdata") &&
	    !strcmp(symbol.name + 2, "data"))
		kallsyms->is_in_data = symbol.name[1] == 's';
	symbol.is_text &= !kallsyms->is_in_data;

	char *tab = end[-1] == ']' ? memchr(line, '\t', end - line) : NULL;

	if (tab) {
		*tab = end[-1] = '\0';
		symbol.module = tab + 2;
	} else if (kallsyms->core_count == kallsyms->symbols.count) {
		kallsyms->core_count++;
	}
	kallsyms->has_addresses |= symbol.address != 0;
	vector_push(&kallsyms->symbols, symbol);
}

void kallsyms_parse(struct kallsyms *kallsyms)
{
	char *line = buffer_string(&kallsyms->text);

	for (char *end; (end = strchr(line, '\n')); line = end + 1)
		line_parse(kallsyms, line, end);
	if (kallsyms->symbols.count)
		qsort(kallsyms->symbols.items + kallsyms->core_count,
		      kallsyms->symbols.count - kallsyms->core_count, sizeof(struct kernel_symbol),
		      address_compare);
}

struct sonde_error *kallsyms_load(struct kallsyms *kallsyms)
{
	kallsyms->text.size = 0;
	TRY(file_read(AT_FDCWD, "/proc/kallsyms", KALLSYMS_LIMIT, &kallsyms->text));
	kallsyms_parse(kallsyms);
	if (!kallsyms->symbols.count)
		return error_new(ERROR_UNSUPPORTED,
				 "/proc/kallsyms is empty; a container may hide it");
	return NULL;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	vector_free(&kallsyms->symbols);
	buffer_free(&kallsyms->text);
	*kallsyms = (struct kallsyms){};
}

const struct kernel_symbol *kallsyms_find(const struct kallsyms *kallsyms, const char *name)
{
	vector_for_each(symbol, &kallsyms->symbols)
		if (symbol->name[0] == name[0] && !strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

const struct kernel_symbol *kallsyms_variable(const struct kallsyms *kallsyms, const char *name,
					      const char *module, bool *has_rival)
{
	const struct kernel_symbol *best = NULL;
	int best_rank = -1;

	*has_rival = false;
	vector_for_each(symbol, &kallsyms->symbols) {
		if (symbol->is_text || symbol->name[0] != name[0] ||
		    strcmp(symbol->name, name) != 0)
			continue;

		bool is_own = !strcmp(symbol->module ?: "", module ?: "");
		int rank = 2 * is_own + symbol->is_global;

		if (rank < best_rank)
			continue;
		*has_rival = rank == best_rank;
		best = symbol;
		best_rank = rank;
	}
	return best;
}

bool kallsyms_is_per_cpu(const struct kallsyms *kallsyms, const struct kernel_symbol *symbol)
{
	const struct kernel_symbol *start = kallsyms_find(kallsyms, "__per_cpu_start");
	const struct kernel_symbol *end = kallsyms_find(kallsyms, "__per_cpu_end");

	/* Some kernels list these by their offsets, which no other symbol has for an address. */
	if ((int64_t)symbol->address >= 0)
		return true;
	return start && end && symbol->address >= start->address && symbol->address < end->address;
}

/* Of several symbols at one address the first is the one that the kernel itself would show. */
static const struct kernel_symbol *last_not_above(const struct kernel_symbol *symbols, size_t count,
						  uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low > 1 && symbols[low - 2].address == symbols[low - 1].address)
		low--;
	return low ? &symbols[low - 1] : NULL;
}

const struct kernel_symbol *kallsyms_at(const struct kallsyms *kallsyms, uint64_t address)
{
	const struct kernel_symbol *all = kallsyms->symbols.items, *symbol;
	size_t core = kallsyms->core_count;

	/* Per-CPU variables are listed by their offsets, which are not addresses. */
	if (!kallsyms->has_addresses || (int64_t)address >= 0)
		return NULL;
	symbol = last_not_above(all, core, address);
	if (symbol && (int64_t)symbol->address < 0 && kallsyms_size(kallsyms, symbol))
		return symbol;
	symbol = last_not_above(all + core, kallsyms->symbols.count - core, address);
	return symbol && address - symbol->address < MODULE_SYMBOL_SIZE_MAX ? symbol : NULL;
}

uint64_t kallsyms_size(const struct kallsyms *kallsyms, const struct kernel_symbol *symbol)
{
	const struct kernel_symbol *end =
		kallsyms->symbols.items +
		(symbol->module ? kallsyms->symbols.count : kallsyms->core_count);

	if (!kallsyms->has_addresses)
		return 0;
	for (const struct kernel_symbol *next = symbol; next < end; next++)
		if (next->address != symbol->address)
			return next->address - symbol->address;
	return 0;
}
