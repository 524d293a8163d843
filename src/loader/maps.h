/* Makes BPF maps. A name is shown by bpftool, after "sonde_". The caller closes the descriptor. */
#pragma once

#include "loader/kernel.h"

struct map_spec {
	const char *name;
	enum bpf_map_type type;
	uint32_t key_size, value_size, entries;
	uint32_t flags;
};

/* An array, a hash or any other map that needs no BTF. */
struct sonde_error *kernel_map_new(const struct map_spec *spec, int *fd);

/* Read-only data for a binding. What a program reads at a fixed offset is a constant to it. */
struct sonde_error *frozen_map_new(const char *name, const void *data, size_t size, int *fd);

/* `size` zeroed bytes for each task that asks for them. */
struct sonde_error *task_storage_new(const char *name, uint32_t size, int *fd);

/* An array of `entries` maps like the map `like`. Each map_table_put() waits for a grace period. */
struct sonde_error *map_table_new(const char *name, int like, uint32_t entries, int *fd);
struct sonde_error *map_table_put(int table, uint32_t index, int map);

/* Slots of `size` bytes for scratch_claim() of bpf/record.h. */
struct sonde_error *scratch_map_new(uint32_t size, int *fd);

/* Zeroed data for a binding, which both the programs and this process read and write. */
struct shared_data {
	void *memory; /* NULL until it is made */
	size_t size;
	int fd;
};

struct sonde_error *shared_data_new(const char *name, size_t size, struct shared_data *data);
void shared_data_free(struct shared_data *data);

/* Hands BTF to the kernel. */
struct btf;
struct sonde_error *kernel_btf_load(const struct btf *btf, int *fd);
