/* Finds the cgroup of a systemd unit or a container, without asking any daemon. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A name with no unit type is a service's, as it is for systemctl. */
struct sonde_error *unit_cgroup_find(struct arena *arena, const char *name, const char **path);

/* `name` may be an id too, or the start of one. */
struct sonde_error *container_cgroup_find(struct arena *arena, const char *name, const char **path);
