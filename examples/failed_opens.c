/*
 * Prints each file that a command fails to open, and why.
 *
 *	cc failed_opens.c $(pkg-config --cflags --libs sonde) -o failed_opens
 *	sudo ./failed_opens git status
 */
#include <sonde.h>
#include <stdio.h>
#include <string.h>

static struct sonde_error *failures_print(struct sonde *sonde)
{
	const struct sonde_event *event;
	struct sonde_error *error;

	while (!(error = sonde_next(sonde, -1, &event)) && event) {
		const char *path;
		int64_t result;

		/* Signals and exits are events too, and have no result. */
		if (sonde_event_int(event, "ret", &result) != SONDE_WHOLE)
			continue;
		/* Unlike the bytes of sonde_event_bytes(), this text is safe for a terminal. */
		error = sonde_event_text(event, "filename", &path);
		if (error)
			break;
		printf("%d %s: %s\n", sonde_event_pid(event), path, strerror((int)-result));
	}
	return error;
}

int main(int argc, char **argv)
{
	struct sonde_options options = {
		.size = sizeof(options),
		.flags = SONDE_FAILURE,
		.calls = "open,openat,openat2",
		.command = (const char *const *)argv + (argc > 0),
	};
	struct sonde *sonde;
	struct sonde_error *error = sonde_syscalls(&options, &sonde);
	int status = 1;

	if (!error)
		error = sonde_start(sonde);
	if (!error)
		error = failures_print(sonde);
	if (error) {
		fprintf(stderr, "%s\n", sonde_error_message(error));
		sonde_error_free(error);
	} else {
		if (sonde_lost(sonde))
			fprintf(stderr, "%llu calls were lost\n",
				(unsigned long long)sonde_lost(sonde));
		status = sonde_wait(sonde);
	}
	sonde_close(sonde);
	return status;
}
