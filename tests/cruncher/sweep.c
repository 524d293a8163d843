/* Sweeps the ledger, and prints what that says. Removes only if it is given an argument. */
#include "linux/tracefs_ledger.h"

static void say(void *context, const char *message)
{
	fprintf(context, "%s\n", message);
}

int main(int argc, char **argv __attribute__((unused)))
{
	struct warnings warnings = { say, stdout };
	size_t count;
	AUTO_ERROR struct sonde_error *error = ledger_sweep(argc > 1, &warnings, &count);

	printf("%zu in all\n", count);
	if (error)
		printf("%s\n", error->message);
	return error != NULL;
}
