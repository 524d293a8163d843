/* Fuzzes the argument lists of USDT notes, for each machine. */
#include <elf.h>

#include "fuzz.h"
#include "symbols/usdt.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const unsigned machines[] = { EM_X86_64, EM_386, EM_AARCH64 };
	AUTO_ARENA struct arena arena = {};
	AUTO_FREE char *text = strndup((const char *)bytes ?: "", size);
	struct usdt_argument argument;

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		for (uint32_t index = 0;
		     index < 16 && usdt_argument_parse(&arena, machines[i], text, index, &argument);
		     index++) {
			if (argument.is_understood && (!argument.size || argument.size > 16))
				abort();
		}
	}
	return 0;
}
