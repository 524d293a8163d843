/* calls COUNT: calls a function that does nothing. */
#include "loop.h"

static volatile int last;

__attribute__((noipa)) void work(int number)
{
	last = number;
}

int main(int argc __attribute__((unused)), char **argv)
{
	return loop_main(argv, work);
}
