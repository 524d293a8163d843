/*
 * LTTng's index/NAME.idx, which lists the packets of a stream file. CTF readers trust an index over
 * the file, so a file has one only while it does not change. Without one they walk its packets.
 */
#pragma once

#include "base/buffer.h"

#define INDEX_FOLDER "index"
#define INDEX_SUFFIX ".idx"

/* Adds the index of the open stream file to `out`. False if the file is no run of whole packets. */
bool index_build(int fd, struct buffer *out);
