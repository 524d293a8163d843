/* Defines dynamic events: probes of every kind, and synthetic events. */
#pragma once

#include "ext/instance.h"

struct sonde_error *event_name_check(const char *event);

/*
 * Writes "TYPE:SYSTEM/EVENT PLACE FETCHES" to dynamic_events, and has the event removed at exit.
 * A second definition adds a place to an event of this process.
 */
struct sonde_error *event_define(const char *type, const char *system, const char *event,
				 const char *place, const char *fetches);
