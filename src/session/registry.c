/* Finds, claims and clears away sessions in their folder. */
#include "session/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/text.h"

#define CURRENT ".current"
#define TRIGGERS ".triggers"
#define CONTROL "control"
#define OUTPUT "output"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW)

static struct sonde_error *registry_refusal(const char *path, int number)
{
	struct sonde_error *error = error_errno(number, "cannot use the sessions in %s", path);

	if (error->code != ERROR_PERMISSION)
		return error;
	return error_suffix(error, "run as root, or set %s to a folder of your own",
			    REGISTRY_VARIABLE);
}

struct sonde_error *registry_open(struct registry *registry)
{
	const char *chosen = getenv(REGISTRY_VARIABLE);
	const char *path = chosen && *chosen ? chosen : REGISTRY_DEFAULT;
	struct stat status;

	*registry = (struct registry){ -1, path, "session" };
	if (mkdir(path, 0700) && errno != EEXIST)
		return registry_refusal(path, errno);
	registry->fd = open(path, FOLDER_FLAGS & ~O_NOFOLLOW);
	if (registry->fd < 0 || fstat(registry->fd, &status))
		return registry_refusal(path, errno);
	if (status.st_uid != geteuid())
		return error_new(
			ERROR_PERMISSION,
			"the sessions in %s belong to user %u; only that user can use them", path,
			status.st_uid);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return error_new(ERROR_PERMISSION,
				 "others can write to %s; set %s to a private folder", path,
				 REGISTRY_VARIABLE);
	return NULL;
}

struct sonde_error *registry_open_triggers(const struct registry *sessions, struct arena *arena,
					   struct registry *triggers)
{
	*triggers = (struct registry){ -1, arena_printf(arena, "%s/" TRIGGERS, sessions->path),
				       "trigger" };
	if (mkdirat(sessions->fd, TRIGGERS, 0700) && errno != EEXIST)
		return registry_refusal(triggers->path, errno);
	triggers->fd = openat(sessions->fd, TRIGGERS, FOLDER_FLAGS);
	return triggers->fd < 0 ? registry_refusal(triggers->path, errno) : NULL;
}

void registry_close(struct registry *registry)
{
	fd_close(&registry->fd);
}

/* Keeps a session that is half made or half removed from being taken for a dead one. */
static struct registry *registry_lock(struct registry *registry)
{
	while (flock(registry->fd, LOCK_EX) && errno == EINTR)
		continue;
	return registry;
}

static void registry_unlock(struct registry **registry)
{
	flock((*registry)->fd, LOCK_UN);
}

#define REGISTRY_LOCKED(which)                                                                     \
	CLEANUP(registry_unlock)                                                                   \
	__attribute__((unused)) struct registry *locked_ = registry_lock(which)

struct sonde_error *file_name_check(const char *what, const char *name)
{
	bool is_plain = *name && *name != '.' && strlen(name) <= SESSION_NAME_MAX;

	for (const uint8_t *at = (const uint8_t *)name; *at; at++)
		is_plain &= *at >= ' ' && *at != '/' && *at != 0x7f;
	if (is_plain)
		return NULL;
	return error_new(ERROR_USAGE,
			 "the name of a %s has 1 to %d bytes, no '/' or control character, and no "
			 "'.' first",
			 what, SESSION_NAME_MAX);
}

static void entry_remove(struct registry *registry, const char *name)
{
	AUTO_CLOSE int folder = openat(registry->fd, name, FOLDER_FLAGS);

	unlinkat(folder, CONTROL, 0);
	unlinkat(folder, OUTPUT, 0);
	unlinkat(registry->fd, name, AT_REMOVEDIR);
}

/* Whether a session lives here. Whatever else the folder holds is left alone. */
static bool entry_examine(struct registry *registry, const char *name,
			  const struct warnings *warnings)
{
	AUTO_CLOSE int folder = openat(registry->fd, name, FOLDER_FLAGS);
	AUTO_CLOSE int lock = -1;
	AUTO_ERROR struct sonde_error *error = file_open_regular(folder, OUTPUT, &lock);
	AUTO_BUFFER struct buffer output = {};
	struct stat control;

	if (error || fstatat(folder, CONTROL, &control, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISSOCK(control.st_mode))
		return false;
	if (flock(lock, LOCK_SH | LOCK_NB))
		return true;
	error = fd_read_all(lock, OUTPUT, (size_t)2 * PATH_MAX, &output);
	entry_remove(registry, name);

	const char *path = buffer_string(&output);

	if (strlen(path) < output.size)
		warn_user(warnings, "%s", path + strlen(path) + 1);
	warn_user(warnings, "%s '%s' died, and has been cleared away%s%s", registry->noun, name,
		  *path ? "; whatever it wrote is in " : "", path);
	return false;
}

struct sonde_error *registry_list(struct registry *registry, struct arena *arena,
				  const struct warnings *warnings, session_names *names)
{
	REGISTRY_LOCKED(registry);
	const char **name;
	AUTO_ERROR struct sonde_error *error =
		folder_list(registry->fd, ".", ENTRY_ANY, arena, &name);

	if (error)
		return registry_refusal(registry->path, error->number);
	for (; *name; name++) {
		if (entry_examine(registry, *name, warnings))
			vector_push(names, *name);
	}
	return NULL;
}

const char *registry_current(struct registry *registry, struct arena *arena)
{
	REGISTRY_LOCKED(registry);
	char name[SESSION_NAME_MAX];
	ssize_t length = readlinkat(registry->fd, CURRENT, name, sizeof(name));

	return length > 0 ? arena_strndup(arena, name, length) : NULL;
}

struct sonde_error *registry_set_current(struct registry *registry, const char *name)
{
	REGISTRY_LOCKED(registry);

	unlinkat(registry->fd, CURRENT, 0);
	if (symlinkat(name, registry->fd, CURRENT))
		return error_errno(errno, "cannot write %s/" CURRENT, registry->path);
	return NULL;
}

/* A socket's address holds 107 bytes, which the folder's own path may well exceed. */
static struct sockaddr_un control_address(int folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" CONTROL, folder);
	return address;
}

static struct sonde_error *entry_fill(struct registry *registry, const char *output,
				      struct claim *claim)
{
	AUTO_CLOSE int folder = openat(registry->fd, claim->name, FOLDER_FLAGS);
	struct sockaddr_un address = control_address(folder);

	claim->lock = openat(folder, OUTPUT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (claim->lock < 0 || flock(claim->lock, LOCK_EX))
		return error_errno(errno, "cannot lock %s/%s", registry->path, claim->name);
	TRY(fd_write_all(claim->lock, registry->path, output, strlen(output)));

	claim->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (claim->listener < 0 ||
	    bind(claim->listener, (struct sockaddr *)&address, sizeof(address)) ||
	    fchmodat(folder, CONTROL, 0600, 0) || listen(claim->listener, SOMAXCONN))
		return error_errno(errno, "cannot listen on %s/%s/" CONTROL, registry->path,
				   claim->name);
	return NULL;
}

static void claim_drop(struct registry *registry, struct claim *claim)
{
	entry_remove(registry, claim->name);
	fd_close(&claim->listener);
	fd_close(&claim->lock);
	claim->name = NULL;
}

struct sonde_error *registry_claim(struct registry *registry, const char *name, const char *output,
				   struct claim *claim)
{
	REGISTRY_LOCKED(registry);
	struct sonde_error *error;

	if (mkdirat(registry->fd, name, 0700))
		return errno == EEXIST
			       ? error_new(
					 ERROR_OTHER,
					 "there is a %s '%s' already; end it first, or choose another name",
					 registry->noun, name)
			       : registry_refusal(registry->path, errno);
	*claim = (struct claim){ name, -1, -1 };
	error = entry_fill(registry, output, claim);
	if (error)
		claim_drop(registry, claim);
	return error;
}

void claim_abandon(const struct claim *claim, const struct sonde_error *cause)
{
	if (claim->name)
		dprintf(claim->lock, "%c%.*s", '\0', PATH_MAX - 1, cause->message);
}

void registry_release(struct registry *registry, struct claim *claim)
{
	if (!claim->name)
		return;
	REGISTRY_LOCKED(registry);

	claim_drop(registry, claim);
}

struct sonde_error *registry_connect(struct registry *registry, const char *name, int *fd)
{
	AUTO_CLOSE int folder = openat(registry->fd, name, FOLDER_FLAGS);
	struct sockaddr_un address = control_address(folder);

	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof(address)))
		return error_errno(errno, "cannot reach %s '%s'", registry->noun, name);
	return NULL;
}
