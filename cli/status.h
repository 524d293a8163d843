/* Lines that show how far a long job is, on a terminal only. */
#pragma once

#include "recording/reader.h"

/* These are stages, and take `next` over. Where there is no terminal they return `next` itself. */
struct sink *recording_status_new(const struct recording *recording, const char *path,
				  struct sink *next);
struct sink *reader_status_new(const struct reader *reader, struct sink *next);
