/*
 * Stands in for the machine, by the linker's --wrap. Every target is looked for in specimen.c, so
 * that no input names a real file, and an unknown name costs no search through the kernel's types.
 */
#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>

#include "fuzz.h"
#include "linux/kernel_fs.h"
#include "sites/finder.h"
#include "types/btf.h"

STAND_IN(struct btf *, btf__new, const void *bytes, uint32_t size)
{
	return btf__parse_elf(SPECIMEN_BTF, NULL);
}

STAND_IN(struct btf *, btf__parse_raw, const char *path)
{
	return btf__parse_elf(SPECIMEN_BTF, NULL);
}

STAND_IN(struct btf_types *, btf_types_load_module, struct btf_types *kernel, const char *module)
{
	return NULL;
}

STAND_IN(struct sonde_error *, tracefs_root_open, int *root)
{
	*root = open(SPECIMEN_TRACEFS, O_RDONLY | O_DIRECTORY);
	return *root < 0 ? error_errno(errno, "cannot open " SPECIMEN_TRACEFS) : NULL;
}

typeof(opendir) real_opendir asm("__real_opendir");

/* No other process runs here. */
STAND_IN(DIR *, opendir, const char *path)
{
	return real_opendir(strcmp(path, "/proc") ? path : "/proc/self/task");
}

typeof(user_sites) real_user_sites asm("__real_user_sites");

STAND_IN(struct sonde_error *, user_sites, struct finder *finder, const struct target *target,
	 site_vector *sites, size_t *left_out)
{
	struct target moved = *target;

	moved.library = SPECIMEN_LIBRARY;
	return real_user_sites(finder, &moved, sites, left_out);
}

STAND_IN(struct sonde_error *, kernel_sites, struct finder *finder, const struct target *target,
	 site_vector *sites, size_t *left_out)
{
	return stand_in_user_sites(finder, target, sites, left_out);
}
