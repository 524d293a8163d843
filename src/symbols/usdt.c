/* Reads USDT notes, and parses their arguments, which are operands in the assembler's syntax. */
#include "symbols/usdt.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define NOTE_TYPE 3
#define ARM64_SP 31

static void note_add(const struct elf_file *file, const char *bytes, size_t size, uint64_t base,
		     usdt_vector *notes)
{
	size_t word = file->is_32bit ? 4 : 8;
	const char *strings[3], *at = bytes + 3 * word, *end = bytes + size;
	uint64_t numbers[3] = {};

	if (size < 3 * word)
		return;
	for (size_t i = 0; i < 3; i++) {
		memcpy(&numbers[i], bytes + i * word, word);
		strings[i] = at;
		at = memchr(at, 0, end - at);
		if (!at++)
			return;
	}
	/* The note remembers where .stapsdt.base was, in case the file has been moved since. */
	uint64_t moved = base ? base - numbers[1] : 0;

	/* The linker leaves the notes of code that it discards, at address 0. */
	if (numbers[0] && elf_file_is_code(file, numbers[0] + moved))
		vector_push(notes, (struct usdt_note){ strings[0], strings[1], strings[2],
						       numbers[0] + moved,
						       numbers[2] ? numbers[2] + moved : 0 });
}

void usdt_notes_read(struct elf_file *file, usdt_vector *notes)
{
	Elf_Data *data = elf_section_data(elf_file_section(file, ".note.stapsdt", NULL));
	GElf_Shdr section;
	uint64_t base = elf_file_section(file, ".stapsdt.base", &section) ? section.sh_addr : 0;
	GElf_Nhdr header;

	for (size_t at = 0, name, body;
	     data && (at = gelf_getnote(data, at, &header, &name, &body));)
		if (header.n_type == NOTE_TYPE)
			note_add(file, (char *)data->d_buf + body, header.n_descsz, base, notes);
}

static bool accept(const char **text, char wanted)
{
	*text += strspn(*text, " ");
	if (**text != wanted)
		return false;
	++*text;
	return true;
}

static bool accept_word(const char **text, const char *word)
{
	bool is_there = starts_with(*text, word);

	*text += is_there ? strlen(word) : 0;
	return is_there;
}

/* sum = [ term { ( "+" | "-" ) term } ], where at most one term is a symbol */
static bool sum_parse(struct arena *arena, const char **text, struct usdt_argument *argument)
{
	while (**text && !strchr("(]", **text)) {
		bool is_negative = accept(text, '-');
		const char *start = *text + (**text == '+');
		char *end = (char *)start;

		if (isdigit((uint8_t)*start)) {
			uint64_t number = strtoull(start, &end, 0);

			argument->number =
				(int64_t)(argument->number + (is_negative ? -number : number));
		} else if (!is_negative && !argument->symbol) {
			end += strcspn(start, "+-(]@:%");
			argument->symbol = arena_strndup(arena, start, end - start);
		}
		if (end == start)
			return false;
		*text = end;
		if (accept_word(text, "@tpoff") || accept_word(text, "@TPOFF"))
			argument->symbol_use = USDT_FROM_THREAD;
		else if (accept_word(text, "@dtpoff") || accept_word(text, "@DTPOFF"))
			argument->symbol_use = USDT_FROM_BLOCK;
	}
	return true;
}

/* Any part of a register, such as %eax, %sil or %r8d. */
static bool x86_register_parse(const char **text, int *number, bool *is_high_byte)
{
	static const char names[][3] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };
	const char *name;
	char *end;

	if (!accept(text, '%'))
		return false;
	name = *text;
	while (isalnum((uint8_t) * *text))
		++*text;
	if (name[0] == 'r' && isdigit((uint8_t)name[1])) {
		*number = (int)strtol(name + 1, &end, 10);
		return *number >= 8 && *number <= 15;
	}
	name += name[0] == 'r' || name[0] == 'e';
	for (*number = 0; *number < (int)ARRAY_SIZE(names); ++*number) {
		bool is_byte = *number < 4 && *text - name == 2 && name[0] == names[*number][0] &&
			       strchr("lh", name[1]);

		*is_high_byte = is_byte && name[1] == 'h';
		if (is_byte || !strncmp(name, names[*number], 2))
			return true;
	}
	return false;
}

/*
 * operand = "$" sum | register | [ "%fs:" ] sum [ "(" [ register ] [ "," register [ "," scale ] ]
 * ")" ]
 */
static bool x86_parse(struct arena *arena, const char *text, struct usdt_argument *argument)
{
	bool unused;

	if (accept(&text, '$'))
		return sum_parse(arena, &text, argument) && !*text;
	argument->is_in_thread = accept_word(&text, "%fs:");
	if (*text == '%')
		return x86_register_parse(&text, &argument->base, &argument->is_high_byte) &&
		       !*text;
	argument->is_memory = true;
	if (!sum_parse(arena, &text, argument))
		return false;
	if (!*text || !strcmp(text, "(%rip)"))
		return !*text || argument->symbol;
	if (!accept(&text, '(') ||
	    (*text != ',' && !x86_register_parse(&text, &argument->base, &unused)))
		return false;
	if (accept(&text, ',') && !x86_register_parse(&text, &argument->index, &unused))
		return false;
	if (accept(&text, ',') && *text && strchr("1248", *text))
		argument->scale = *text++ - '0';
	return accept(&text, ')') && !*text;
}

static bool arm64_register_parse(const char **text, int *number)
{
	const char *name = *text + strspn(*text, " ");
	char *end;

	if (!strncmp(name, "sp", 2)) {
		*number = ARM64_SP;
		*text = name + 2;
		return true;
	}
	if ((name[0] != 'x' && name[0] != 'w') || !isdigit((uint8_t)name[1]))
		return false;
	*number = (int)strtol(name + 1, &end, 10);
	*text = end;
	return *number >= 0 && *number < ARM64_SP;
}

/*
 * operand = register | number | "[" register [ "," offset ] "]"
 * offset = number | ":lo12:" sum | register [ ", lsl" n ]
 */
static bool arm64_parse(struct arena *arena, const char *text, struct usdt_argument *argument)
{
	if (!strcmp(text, "xzr") || !strcmp(text, "wzr"))
		return true;
	if (arm64_register_parse(&text, &argument->base))
		return !*text;
	argument->is_memory = accept(&text, '[');
	if (argument->is_memory && !arm64_register_parse(&text, &argument->base))
		return false;
	if (accept(&text, ',') && arm64_register_parse(&text, &argument->index) &&
	    !strncmp(text, ", lsl ", 6)) {
		text += 6 + (text[6] == '#');
		if (*text >= '0' && *text <= '3')
			argument->scale = 1 << (*text++ - '0');
	}
	accept(&text, '#');
	argument->is_in_page = argument->is_memory && !strncmp(text, ":lo12:", 6);
	text += argument->is_in_page ? 6 : 0;
	return sum_parse(arena, &text, argument) && !!argument->symbol == argument->is_in_page &&
	       accept(&text, ']') == argument->is_memory && !*text;
}

/* Spaces part the arguments, except inside brackets. */
static size_t argument_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (depth || text[length] != ' '); length++)
		depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
	return length;
}

/* argument = [ [ "-" ] size [ "f" ] "@" ] operand */
bool usdt_argument_parse(struct arena *arena, unsigned machine, const char *arguments,
			 uint32_t index, struct usdt_argument *argument)
{
	arguments += strspn(arguments, " ");
	while (index-- && *arguments) {
		arguments += argument_length(arguments);
		arguments += strspn(arguments, " ");
	}
	if (!*arguments || !strcmp(arguments, ":"))
		return false;
	const char *text = arena_strndup(arena, arguments, argument_length(arguments));
	char *mark;
	long size = strtol(text, &mark, 10);

	*argument = (struct usdt_argument){ .text = text,
					    .is_float = *mark == 'f',
					    .base = USDT_NO_REGISTER,
					    .index = USDT_NO_REGISTER,
					    .scale = 1 };
	mark += argument->is_float;
	if (*mark == '@')
		text = mark + 1;
	else
		size = machine == EM_386 ? -4 : -8;
	argument->is_signed = size < 0;
	argument->size = size < -8 || size > 8 ? 0 : labs(size);
	if (__builtin_popcount(argument->size) == 1 && *text)
		argument->is_understood =
			(machine == EM_AARCH64 ? arm64_parse : x86_parse)(arena, text, argument);
	return true;
}
