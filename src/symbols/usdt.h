/* The USDT probes that a file describes in its SystemTap notes. */
#pragma once

#include "symbols/elf_file.h"

#define USDT_NO_REGISTER (-1)

/* One site of a probe. The strings belong to the file. */
struct usdt_note {
	const char *provider, *name, *arguments;
	uint64_t address, semaphore; /* the second is 0 if there is none */
};

typedef VECTOR(struct usdt_note) usdt_vector;

/* The value is symbol + number + base + index * scale, or what lies at that address. */
struct usdt_argument {
	const char *text;
	uint8_t size;
	bool is_signed, is_float;
	bool is_memory;
	bool is_high_byte; /* %ah */
	bool is_in_page;   /* :lo12:, where base holds the page of symbol + number */
	bool is_in_thread; /* %fs:, which adds the thread pointer */
	enum {
		USDT_ADDRESS,
		USDT_FROM_THREAD, /* @tpoff */
		USDT_FROM_BLOCK,  /* @dtpoff */
	} symbol_use;
	const char *symbol;
	int64_t number;
	int base, index; /* DWARF numbers */
	unsigned scale;
	bool is_understood;
};

void usdt_notes_read(struct elf_file *file, usdt_vector *notes);

/* False if there is no `index`th argument. */
bool usdt_argument_parse(struct arena *arena, unsigned machine, const char *arguments,
			 uint32_t index, struct usdt_argument *argument);
