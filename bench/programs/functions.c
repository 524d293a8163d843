/* functions: calls each of work10() to work59() once, and says when it ends. */
#include <stdio.h>

#include "../../src/base/clock.h"

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FIFTY(X) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5)

#define DEFINE(n)                                                                                  \
	__attribute__((noipa)) void work##n(void)                                                  \
	{                                                                                          \
		last = n;                                                                          \
	}
#define CALL(n) work##n();

static volatile int last;

FIFTY(DEFINE)

int main(void)
{
	FIFTY(CALL)
	fprintf(stderr, "ended_s=%.6f\n", (double)clock_now() / NS_PER_S);
	return 0;
}
