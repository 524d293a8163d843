/* Makes BPF maps. */
#include "loader/maps.h"

#include <bpf/btf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/memory.h"
#include "bpf/config.h"

#define CACHE_LINE 64

static struct sonde_error *map_create(const char *name, union bpf_attr *attributes, int *fd)
{
	kernel_object_name(attributes->map_name, name);

	int result = KERNEL_BPF(BPF_MAP_CREATE, attributes);

	*fd = MAX(result, -1);
	if (result >= 0)
		return NULL;
	return error_kernel(-result, "cannot make the BPF map '%s' of %ju bytes", name,
			    (uintmax_t)attributes->max_entries * (attributes->value_size ?: 1));
}

static void map_describe(const struct map_spec *spec, union bpf_attr *attributes)
{
	memset(attributes, 0, sizeof(*attributes));
	attributes->map_type = spec->type;
	attributes->key_size = spec->key_size;
	attributes->value_size = spec->value_size;
	attributes->max_entries = spec->entries;
	attributes->map_flags = spec->flags;
}

struct sonde_error *kernel_map_new(const struct map_spec *spec, int *fd)
{
	union bpf_attr attributes;

	map_describe(spec, &attributes);
	return map_create(spec->name, &attributes, fd);
}

static struct sonde_error *array_new(const char *name, size_t size, uint32_t entries,
				     uint32_t flags, int *fd)
{
	struct map_spec spec = { name, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size, entries, flags };

	return kernel_map_new(&spec, fd);
}

struct sonde_error *frozen_map_new(const char *name, const void *data, size_t size, int *fd)
{
	AUTO_CLOSE int map = -1;
	union bpf_attr attributes;
	uint32_t key = 0;

	*fd = -1;
	TRY(array_new(name, size, 1, BPF_F_RDONLY_PROG, &map));
	memset(&attributes, 0, sizeof(attributes));
	attributes.map_fd = map;
	attributes.key = POINTER(&key);
	attributes.value = POINTER(data);

	int result = KERNEL_BPF(BPF_MAP_UPDATE_ELEM, &attributes);

	if (result == 0)
		result = kernel_bpf(BPF_MAP_FREEZE, &attributes, sizeof(attributes.map_fd));
	if (result < 0)
		return error_kernel(-result, "cannot fill the BPF map '%s'", name);
	*fd = fd_take(&map);
	return NULL;
}

struct sonde_error *kernel_btf_load(const struct btf *btf, int *fd)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.btf = POINTER(btf__raw_data(btf, &attributes.btf_size));
	if (!attributes.btf)
		memory_exhausted();

	int result = KERNEL_BPF(BPF_BTF_LOAD, &attributes);

	*fd = MAX(result, -1);
	return result < 0 ? error_kernel(-result, "cannot load BTF") : NULL;
}

/* The kernel wants this kind of map described in BTF, if only as an int and so many bytes. */
struct sonde_error *task_storage_new(const char *name, uint32_t size, int *fd)
{
	struct map_spec spec = {
		name, BPF_MAP_TYPE_TASK_STORAGE, sizeof(int), size, 0, BPF_F_NO_PREALLOC,
	};
	struct btf *btf = btf__new_empty();
	AUTO_CLOSE int types = -1;
	union bpf_attr attributes;

	if (!btf)
		memory_exhausted();
	map_describe(&spec, &attributes);

	int key = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);
	int byte = btf__add_int(btf, "char", 1, 0);
	struct sonde_error *error;

	attributes.btf_key_type_id = key;
	attributes.btf_value_type_id = btf__add_array(btf, key, byte, size);
	error = kernel_btf_load(btf, &types);
	btf__free(btf);
	attributes.btf_fd = types;
	*fd = -1;
	return error ?: map_create(name, &attributes, fd);
}

struct sonde_error *map_table_new(const char *name, int like, uint32_t entries, int *fd)
{
	struct map_spec spec = { name, BPF_MAP_TYPE_ARRAY_OF_MAPS, sizeof(uint32_t), sizeof(int),
				 .entries = entries };
	union bpf_attr attributes;

	map_describe(&spec, &attributes);
	attributes.inner_map_fd = like;
	return map_create(name, &attributes, fd);
}

struct sonde_error *map_table_put(int table, uint32_t index, int map)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.map_fd = table;
	attributes.key = POINTER(&index);
	attributes.value = POINTER(&map);

	int result = KERNEL_BPF(BPF_MAP_UPDATE_ELEM, &attributes);

	return result < 0 ? error_kernel(-result, "cannot fill a table of BPF maps") : NULL;
}

struct sonde_error *scratch_map_new(uint32_t size, int *fd)
{
	uint32_t slots = (cpus_online() - 1) * SCRATCH_OWN + SCRATCH_TRIES;

	return array_new("scratch", ALIGN_UP(sizeof(struct scratch_header) + size, CACHE_LINE),
			 slots, 0, fd);
}

struct sonde_error *shared_data_new(const char *name, size_t size, struct shared_data *data)
{
	AUTO_CLOSE int fd = -1;

	TRY(array_new(name, size, 1, BPF_F_MMAPABLE, &fd));

	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_errno(errno, "cannot map the BPF map '%s'", name);
	*data = (struct shared_data){ memory, size, fd_take(&fd) };
	return NULL;
}

void shared_data_free(struct shared_data *data)
{
	if (!data->memory)
		return;
	munmap(TAKE(data->memory), data->size);
	fd_close(&data->fd);
}
