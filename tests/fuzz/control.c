/* Fuzzes what a session and its commands say to each other. */
#include "fuzz.h"
#include "session/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_BUFFER struct buffer line = {};
	AUTO_ARENA struct arena arena = {};
	struct request request;
	struct reply reply = {};
	struct sonde_error *error = request_parse(&arena, bytes, size, &request);

	/* What was understood once can be said and understood again. */
	if (!error) {
		request_format(&request, &line);
		if (request_parse(&arena, line.bytes, line.size, &request))
			abort();
	}
	error_consume(error);
	error = reply_parse(&arena, bytes, size, &reply);
	error_consume(error ?: reply.error);
	return 0;
}
