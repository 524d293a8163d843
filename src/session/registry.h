/*
 * The folder in which one user's sessions are found:
 *
 *	.current	the name of the session that commands go to by default
 *	NAME/control	a session's socket
 *	NAME/output	where it records, and after a NUL why it died; locked while it lives
 *	.triggers	a folder like this one, for triggers
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define REGISTRY_VARIABLE "SONDE_SESSION_DIR"
#define REGISTRY_DEFAULT "/run/sonde-sessions"
#define SESSION_NAME_MAX 200

struct registry {
	int fd;
	const char *path;
	const char *noun; /* "session" or "trigger" */
};

typedef VECTOR(const char *) session_names;

/* Makes the folder if it is missing. Refuses one that is another user's, or open to others. */
struct sonde_error *registry_open(struct registry *registry);
struct sonde_error *registry_open_triggers(const struct registry *sessions, struct arena *arena,
					   struct registry *triggers);
void registry_close(struct registry *registry);
#define AUTO_REGISTRY CLEANUP(registry_close)

/* Whether a session or snapshot (`what`) can have this name, which a file will have. */
struct sonde_error *file_name_check(const char *what, const char *name);

/* Gives the living sessions, sorted. Those that died are removed, with a warning for each. */
struct sonde_error *registry_list(struct registry *registry, struct arena *arena,
				  const struct warnings *warnings, session_names *names);

/* NULL if none was ever chosen. That session may have ended since. */
const char *registry_current(struct registry *registry, struct arena *arena);
struct sonde_error *registry_set_current(struct registry *registry, const char *name);

/* A session's place in the registry. */
struct claim {
	const char *name;
	int lock, listener;
};

struct sonde_error *registry_claim(struct registry *registry, const char *name, const char *output,
				   struct claim *claim);
void registry_release(struct registry *registry, struct claim *claim);

/* Leaves word of why the session is about to die, for the command that finds it dead. */
void claim_abandon(const struct claim *claim, const struct sonde_error *cause);

struct sonde_error *registry_connect(struct registry *registry, const char *name, int *fd);
