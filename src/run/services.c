/* Finds the cgroup of a systemd unit or a container, without asking any daemon. */
#include "run/services.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>

#include "base/cgroup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/suggest.h"
#include "base/text.h"

#define ID_LENGTH 64
#define HEX_DIGITS "0123456789abcdef"
#define MATCHES_SHOWN 4

typedef VECTOR(const char *) string_vector;

struct search {
	struct arena *arena;
	const char *name;
	string_vector folders;	   /* the names that the cgroup may have */
	string_vector id_prefixes; /* or a start of the container's id in its name */
	string_vector matches;
	struct suggestion suggestion;
};

static void search_free(struct search *search)
{
	vector_free(&search->folders);
	vector_free(&search->id_prefixes);
	vector_free(&search->matches);
}

/* Runtimes call a cgroup ID or RUNTIME-ID.scope. conmon, their monitor, is not the container. */
static const char *folder_id(const char *folder)
{
	for (const char *at = folder; *at && !strstr(folder, "conmon");) {
		size_t digits = strspn(at, HEX_DIGITS);

		if (digits == ID_LENGTH)
			return !at[digits] || !strcmp(at + digits, ".scope") ? at : NULL;
		at += digits ?: 1;
	}
	return NULL;
}

static bool folder_matches(const struct search *search, const char *parent, const char *folder)
{
	const char *id = folder_id(folder);

	/* LXC before 4.0 has lxc/NAME. systemd puts "_" before a name that a controller may use. */
	if (!strcmp(strrchr(parent, '/'), "/lxc"))
		folder = arena_printf(search->arena, "lxc.payload.%s", folder);
	vector_for_each(name, &search->folders)
		if (!strcmp(folder + (*folder == '_'), *name))
			return true;
	vector_for_each(prefix, &search->id_prefixes)
		if (id && starts_with(id, *prefix))
			return true;
	return false;
}

/*
 * Adds the running matches, level by level. With `nearest`, it stops at the first level that has
 * one, so that the system's unit is not confused with one of that name in a container.
 */
static void cgroups_search(struct search *search, bool nearest)
{
	AUTO_VECTOR string_vector queue = {};
	size_t level_end = 1;

	vector_push(&queue, cgroup_mount());
	for (size_t i = 0; i < queue.count; i++) {
		const char *parent = queue.items[i], **folder = NULL;

		if (i == level_end && nearest && search->matches.count)
			break;
		level_end = i == level_end ? queue.count : level_end;
		error_free(folder_list(AT_FDCWD, parent, DT_DIR, search->arena, &folder));
		for (; folder && *folder; folder++) {
			const char *path = arena_printf(search->arena, "%s/%s", parent, *folder);

			if (nearest && strcmp(*folder, search->name) != 0)
				suggestion_offer(&search->suggestion, *folder);
			if (!folder_matches(search, parent, *folder))
				vector_push(&queue, path);
			else if (cgroup_is_populated(path))
				vector_push(&search->matches, path);
		}
	}
}

static struct sonde_error *search_conclude(struct search *search, const char *kind,
					   const char **path)
{
	AUTO_BUFFER struct buffer list = {};

	if (!search->matches.count)
		return error_new(ERROR_NOT_FOUND, "no %s '%s' is running%s", kind, search->name,
				 suggestion_text(&search->suggestion));
	*path = search->matches.items[0];
	if (search->matches.count == 1)
		return NULL;
	for (size_t i = 0; i < MIN(search->matches.count, MATCHES_SHOWN); i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", search->matches.items[i]);
	return error_new(ERROR_USAGE, "'%s' fits %zu %ss; give one of their cgroups: %s",
			 search->name, search->matches.count, kind, buffer_string(&list));
}

static struct sonde_error *search_check(const char *kind, const char *name)
{
	if (!*name)
		return error_new(ERROR_USAGE, "the name of the %s is empty", kind);
	if (!cgroup_mount())
		return error_new(ERROR_UNSUPPORTED,
				 "a %s is found by its cgroup, and no cgroup2 file system is "
				 "mounted in /sys/fs/cgroup",
				 kind);
	return NULL;
}

struct sonde_error *unit_cgroup_find(struct arena *arena, const char *name, const char **path)
{
	bool has_type = !fnmatch("*.@(service|scope|slice|socket|mount|swap)", name, FNM_EXTMATCH);
	const char *whole = has_type ? name : arena_printf(arena, "%s.service", name);
	CLEANUP(search_free) struct search search = { arena, whole, .suggestion.typed = whole };

	TRY(search_check("unit", name));
	vector_push(&search.folders, whole);
	cgroups_search(&search, true);
	return search_conclude(&search, "unit", path);
}

static void id_add(struct search *search, const char *id)
{
	if (!id || !*id)
		return;
	id = arena_strdup(search->arena, id);
	/* containerd lets its caller choose any word as the id. */
	vector_push(strlen(id) == ID_LENGTH ? &search->id_prefixes : &search->folders, id);
}

static bool is_named(struct search *search, const json_t *value)
{
	const char *name = json_string_value(value);

	if (!name)
		return false;
	/* Docker's names start with a slash. */
	name += *name == '/';
	if (!strcmp(name, search->name + (*search->name == '/')))
		return true;
	suggestion_offer(&search->suggestion, name);
	return false;
}

static void docker_read(struct search *search, const char *path, const json_t *state)
{
	(void)path;
	if (is_named(search, json_object_get(state, "Name")))
		id_add(search, json_string_value(json_object_get(state, "ID")));
}

static void podman_read(struct search *search, const char *path, const json_t *containers)
{
	json_t *container, *name;
	size_t i, j;

	(void)path;
	json_array_foreach(containers, i, container)
	{
		json_array_foreach(json_object_get(container, "names"), j, name)
		{
			if (is_named(search, name))
				id_add(search, json_string_value(json_object_get(container, "id")));
		}
	}
}

/* The OCI configuration of containerd or CRI-O, in a folder that is named by the id. */
static void bundle_read(struct search *search, const char *path, const json_t *config)
{
	static const char *const keys[] = { "io.kubernetes.cri.container-name",
					    "io.kubernetes.container.name", "nerdctl/name" };
	const json_t *annotations = json_object_get(config, "annotations");
	char *folder = arena_strdup(search->arena, path);

	*(strstr(folder, "/userdata/") ?: strrchr(folder, '/')) = '\0';

	const char *id = strrchr(folder, '/') + 1;
	bool matches = !strcmp(id, search->name);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		matches |= is_named(search, json_object_get(annotations, keys[i]));
	if (matches)
		id_add(search, id);
}

static const struct {
	const char *pattern;
	void (*read)(struct search *search, const char *path, const json_t *state);
} state_files[] = {
	{ "{/var/lib/docker,/var/snap/docker/common/var-lib-docker}/containers/*/config.v2.json",
	  docker_read },
	{ "{/var/lib,/run,/home/*/.local/share}/containers/storage/*-containers/*containers.json",
	  podman_read },
	{ "/run/{,k3s/}containerd/io.containerd.runtime.v2.task/*/*/config.json", bundle_read },
	{ "/run/containers/storage/*-containers/*/userdata/config.json", bundle_read },
};

/* A file that is being rewritten, or is no JSON at all, names no container. */
static void state_files_read(struct search *search)
{
	for (size_t i = 0; i < ARRAY_SIZE(state_files); i++) {
		CLEANUP(globfree) glob_t found = {};

		glob(state_files[i].pattern, GLOB_BRACE, NULL, &found);
		for (size_t j = 0; j < found.gl_pathc; j++) {
			AUTO_CLOSE int fd = -1;
			AUTO_ERROR struct sonde_error *error =
				file_open_regular(AT_FDCWD, found.gl_pathv[j], &fd);
			AUTO_JSON json_t *state = error ? NULL : json_loadfd(fd, 0, NULL);

			if (state)
				state_files[i].read(search, found.gl_pathv[j], state);
		}
	}
}

/* As systemd-escape writes a name into a unit's. */
static const char *unit_escape(struct arena *arena, const char *name)
{
	AUTO_BUFFER struct buffer text = {};

	for (; *name; name++) {
		if (isalnum((unsigned char)*name) || strchr(":_.", *name))
			buffer_add_char(&text, *name);
		else
			buffer_printf(&text, "\\x%02x", (unsigned char)*name);
	}
	return arena_strdup(arena, buffer_string(&text));
}

struct sonde_error *container_cgroup_find(struct arena *arena, const char *name, const char **path)
{
	CLEANUP(search_free) struct search search = { arena, name, .suggestion.typed = name };

	TRY(search_check("container", name));
	state_files_read(&search);
	vector_push(&search.folders, arena_printf(arena, "lxc.payload.%s", name));
	vector_push(&search.folders, arena_printf(arena, "systemd-nspawn@%s.service", name));
	vector_push(&search.folders,
		    arena_printf(arena, "machine-%s.scope", unit_escape(arena, name)));
	cgroups_search(&search, false);

	/* A name goes before an id, since "db" can be either. Kubernetes shows RUNTIME://ID. */
	const char *id = strstr(name, "://") ? strstr(name, "://") + strlen("://") : name;

	if (!search.matches.count && *id && !id[strspn(id, HEX_DIGITS)]) {
		vector_push(&search.id_prefixes, id);
		cgroups_search(&search, false);
	}
	return search_conclude(&search, "container", path);
}
