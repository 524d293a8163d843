/* Decodes the call that a thread sleeps in, for a source that traces no calls. */
#pragma once

#include "tracer/sleepers.h"

struct call_decoder;

/* `string_size` is 0 for the default. Descriptors are always named. */
struct call_decoder *call_decoder_new(struct tracer *tracer, struct sleepers *sleepers,
				      uint32_t string_size);
void call_decoder_free(struct call_decoder *decoder);

/* The call's entry, with no time, to be freed. Its schema lasts as long as the decoder. */
struct record *call_decode(struct call_decoder *decoder, const struct sleeper *thread,
			   const struct schema **schema);

/* Turns the name that /proc gives a socket into one with its ends. */
void call_decoder_name_socket(struct call_decoder *decoder, const struct sleeper *thread, int fd,
			      struct buffer *name);
