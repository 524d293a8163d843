/* The two ends of the control socket of a session or trigger. */
#pragma once

#include "session/registry.h"
#include "session/service.h"

/*
 * Runs a service in this process, until it is destroyed or SIGTERM, SIGINT or SIGHUP comes.
 * Sends a reply on the socket `creator` as soon as it is known whether the service can exist.
 */
struct sonde_error *control_serve(struct registry *registry, const struct service *service,
				  int creator);

/* Waits for the reply on `fd`. Passes on its warnings, gives its text, and returns its error. */
struct sonde_error *control_receive(int fd, const char *name, struct arena *arena,
				    const struct warnings *warnings, const char **text);

/* Sends a request to the session `name`, and does the same. */
struct sonde_error *control_call(struct registry *registry, const char *name,
				 const struct request *request, struct arena *arena,
				 const struct warnings *warnings, const char **text);
