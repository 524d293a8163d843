/* shapes COUNT NAME: calls a function whose first and last instructions are of a common kind. */
#include <string.h>

#include "loop.h"

#ifdef __x86_64__
#define FUNCTION(name, body)                                                                       \
	void name(int number);                                                                     \
	asm(".text; .globl " #name "; .type " #name ", @function; .p2align 6;" #name ":" body      \
	    "; .size " #name ", . - " #name)
#else
#define FUNCTION(name, body)                                                                       \
	__attribute__((noipa)) void name(int number __attribute__((unused)))                       \
	{                                                                                          \
	}
#endif

FUNCTION(endbr_push, "endbr64; push %rbx; mov %edi, %eax; pop %rbx; ret");
FUNCTION(push, "push %rbx; mov %edi, %eax; pop %rbx; ret");
FUNCTION(checked, "mov %edi, %eax; cmp $-1, %eax; je 1f; mov %eax, -4(%rsp); cmp $-2, %eax; je 1f;"
		  "ret; 1: ud2");
FUNCTION(store, "mov %edi, -4(%rsp); ret");

int main(int argc __attribute__((unused)), char **argv)
{
#define CHOICE(name) !strcmp(argv[2], #name) ? name:
	return loop_main(argv, CHOICE(endbr_push) CHOICE(push) CHOICE(checked) store);
}
