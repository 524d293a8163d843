/* Capstone, loaded when it is first needed. */
#include "symbols/disassembler.h"

#include <dlfcn.h>

#include "base/memory.h"

#ifdef SONDE_STATIC
static struct sonde_error *functions_find(struct disassembler *disassembler)
{
#define FUNCTION_FIND(name) disassembler->name = name;
	DISASSEMBLER_FUNCTIONS(FUNCTION_FIND)
	return NULL;
}
#else
static struct sonde_error *functions_find(struct disassembler *disassembler)
{
	AUTO_FREE char *soname = memory_printf("libcapstone.so.%d", CS_API_MAJOR);
	void *library = dlopen(soname, RTLD_LAZY);
	bool found = library;

#define FUNCTION_FIND(name) found = found && (disassembler->name = dlsym(library, #name));
	DISASSEMBLER_FUNCTIONS(FUNCTION_FIND)
	if (!found)
		return error_new(ERROR_OTHER,
				 "cannot load capstone, which decodes instructions: %s", dlerror());
	return NULL;
}
#endif

struct sonde_error *disassembler_open(struct disassembler *disassembler, bool is_32bit)
{
	TRY(functions_find(disassembler));

	cs_err failure = disassembler->cs_open(CS_ARCH_X86, is_32bit ? CS_MODE_32 : CS_MODE_64,
					       &disassembler->handle);

	if (failure && failure != CS_ERR_MEM)
		return error_new(ERROR_OTHER, "this build of capstone cannot decode x86");
	if (!failure && !disassembler->cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON))
		disassembler->decoded = disassembler->cs_malloc(disassembler->handle);
	if (!disassembler->decoded)
		memory_exhausted();
	return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (disassembler->decoded)
		disassembler->cs_free(disassembler->decoded, 1);
	if (disassembler->handle)
		disassembler->cs_close(&disassembler->handle);
}

bool disassembler_decode(struct disassembler *disassembler, const uint8_t *code, size_t size,
			 uint64_t address)
{
	return disassembler->cs_disasm_iter(disassembler->handle, &code, &size, &address,
					    disassembler->decoded);
}

bool disassembler_in_group(const struct disassembler *disassembler, unsigned group)
{
	return disassembler->cs_insn_group(disassembler->handle, disassembler->decoded, group);
}
