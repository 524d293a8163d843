/* Computes below a dozen frames that fill some kilobytes of stack, as a service's do. */
#include "loop.h"

static __attribute__((noipa)) void descend(int depth)
{
	volatile unsigned room[128] = {};

	if (depth)
		descend(depth - 1);
	else
		for (unsigned i = 0, state = 1; i < 10000; i++)
			room[i % 128] = state = state * 1664525 + 1013904223;
	room[0]++;
}

static void step(int number)
{
	(void)number;
	descend(12);
}

int main(int argc, char **argv)
{
	(void)argc;
	return loop_main(argv, step);
}
