/* A few answers from the kernel's BTF, for a fraction of what loading it costs. */
#pragma once

#include "base/error.h"

#define BTF_DIRECTORY "/sys/kernel/btf"
#define BTF_VMLINUX BTF_DIRECTORY "/vmlinux"

struct btf_peek;

/* A kernel without BTF is an ERROR_UNSUPPORTED that names the remedy. */
struct sonde_error *btf_peek_open(struct btf_peek **peek);
void btf_peek_close(struct btf_peek *peek);
DEFINE_CLEANUP(struct btf_peek *, btf_peek_close)
#define AUTO_BTF_PEEK CLEANUP(btf_peek_close_pointer)

/*
 * Where a member lies in `struct record`, in bytes. `path` is dotted, as in "f_path.dentry", and
 * sees through anonymous members; "" is the whole struct. `offset` or `size` may be NULL.
 * What this kernel lacks is an ERROR_NOT_FOUND.
 */
struct sonde_error *btf_peek_member(struct btf_peek *peek, const char *record, const char *path,
				    uint32_t *offset, uint32_t *size);

/* The id of the first BTF_KIND_FUNC, BTF_KIND_TYPEDEF or other `kind` of this name, or 0. */
uint32_t btf_peek_id(struct btf_peek *peek, unsigned kind, const char *name);

/* The error for a failure to open BTF_VMLINUX. */
struct sonde_error *btf_open_error(int number);
