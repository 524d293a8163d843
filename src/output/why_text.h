/* Explained failures as text: each distinct call, error and origin once, with a count. */
#pragma once

#include "output/output.h"

/* It writes when the stream ends, in the order in which the failures were first seen. */
struct sink *why_text_sink_new(struct destination destination);
