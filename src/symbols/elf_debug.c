/* Finds the separate file that holds an ELF file's symbols and debug data. */
#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>

#include "base/file.h"
#include "symbols/elf_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define LINKED_SIZE_MAX (4LL << 30)
#define MINI_SIZE_MAX (256ULL << 20)
#define CHUNK_SIZE ((size_t)64 * 1024)

static bool crc_matches(const struct elf_file *debug, uint32_t wanted)
{
	AUTO_FREE uint8_t *chunk = memory_alloc(CHUNK_SIZE);
	uint32_t crc = 0;
	ssize_t got;

	if (debug->status.st_size > LINKED_SIZE_MAX)
		return false;
	for (off_t at = 0; at < debug->status.st_size; at += got) {
		got = pread(debug->fd, chunk, CHUNK_SIZE, at);
		if (got <= 0)
			return false;
		crc = lzma_crc32(chunk, got, crc);
	}
	return crc == wanted;
}

/* The debug file of another build would put probes in the middle of instructions. */
static bool debug_matches(const struct elf_file *file, const struct elf_file *debug, uint32_t crc)
{
	if (elf_file_is_same(file, debug))
		return false;
	if (!file->build_id_size)
		return crc_matches(debug, crc);
	return debug->build_id_size == file->build_id_size &&
	       !memcmp(debug->build_id, file->build_id, file->build_id_size);
}

/* Looks where the file's own process would, and then where sonde does. */
static struct elf_file *debug_try(const struct elf_file *file, const char *path, uint32_t crc)
{
	const char *roots[] = { file->root, "" };

	for (int i = 0; i < (*file->root ? 2 : 1); i++) {
		AUTO_ELF_FILE struct elf_file *debug = NULL;

		error_free(elf_file_open(roots[i], path, &debug));
		if (debug && debug_matches(file, debug, crc))
			return TAKE(debug);
	}
	return NULL;
}

static struct elf_file *debug_by_build_id(const struct elf_file *file)
{
	AUTO_BUFFER struct buffer path = {};

	if (!file->build_id_size)
		return NULL;
	buffer_add_string(&path, DEBUG_FOLDER "/.build-id/");
	for (size_t i = 0; i < file->build_id_size; i++)
		buffer_printf(&path, i ? "%02x" : "%02x/", file->build_id[i]);
	buffer_add_string(&path, ".debug");
	return debug_try(file, buffer_string(&path), 0);
}

static struct elf_file *debug_by_link(const struct elf_file *file)
{
	static const struct {
		const char *before, *after;
	} folders[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER, "" } };
	AUTO_FREE char *real = *file->root ? NULL : realpath(file->path, NULL);
	const char *path = real ?: file->path, *name;
	struct elf_file *debug = NULL;
	GElf_Word crc = 0;

	if (!elf_section_data(elf_file_section(file, ".gnu_debuglink", NULL)))
		return NULL;
	name = dwelf_elf_gnu_debuglink(file->elf, &crc);
	for (size_t i = 0; name && !debug && i < ARRAY_SIZE(folders); i++) {
		AUTO_FREE char *candidate =
			memory_printf("%s%.*s%s%s", folders[i].before, (int)(basename(path) - path),
				      path, folders[i].after, name);

		debug = debug_try(file, candidate, crc);
	}
	return debug;
}

/* The client brings in libcurl and its kin, which take longer to load than sonde takes to start. */
static struct elf_file *debug_by_server(const struct elf_file *file)
{
	const char *servers = secure_getenv("DEBUGINFOD_URLS");
	AUTO_ELF_FILE struct elf_file *debug = NULL;
	AUTO_FREE char *path = NULL;
	void *library, *client;

	if (!servers || !*servers || !file->build_id_size)
		return NULL;
	library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
	if (!library)
		return NULL;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const uint8_t *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");

	client = begin && find && end ? begin() : NULL;
	if (!client)
		return NULL;
	int fd = find(client, file->build_id, (int)file->build_id_size, &path);

	end(client);
	if (fd >= 0)
		error_free(elf_file_adopt(fd, NULL, path, &debug));
	return debug && debug_matches(file, debug, 0) ? TAKE(debug) : NULL;
}

/* MiniDebugInfo is an ELF file of symbols, compressed by xz into a section. */
static struct elf_file *debug_by_section(const struct elf_file *file)
{
	Elf_Data *data = elf_section_data(elf_file_section(file, ".gnu_debugdata", NULL));
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	AUTO_FREE uint8_t *chunk = NULL;
	AUTO_CLOSE int fd = -1;
	struct elf_file *debug = NULL;
	lzma_ret result;

	if (!data)
		return NULL;
	fd = memfd_create("sonde-symbols", MFD_CLOEXEC);
	chunk = memory_alloc(CHUNK_SIZE);
	result = lzma_stream_decoder(&stream, MINI_SIZE_MAX, 0);
	stream.next_in = data->d_buf;
	stream.avail_in = data->d_size;
	while (result == LZMA_OK && stream.total_out < MINI_SIZE_MAX) {
		stream.next_out = chunk;
		stream.avail_out = CHUNK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, chunk, stream.next_out - chunk) != stream.next_out - chunk)
			return NULL;
	}
	if (result == LZMA_STREAM_END)
		error_free(elf_file_adopt(fd_take(&fd), NULL, file->path, &debug));
	return debug;
}

bool elf_file_has_local_debug(struct elf_file *file)
{
	if (!file->has_sought_local_debug && !file->debug)
		file->debug = debug_by_build_id(file) ?: debug_by_link(file);
	file->has_sought_local_debug = true;
	return file->debug;
}

struct elf_file *elf_file_debug(struct elf_file *file)
{
	if (!file->has_sought_debug && !elf_file_has_local_debug(file))
		file->debug = debug_by_server(file) ?: debug_by_section(file);
	file->has_sought_debug = true;
	return file->debug;
}

struct elf_file *elf_file_by_build_id(const char *root, const char *path, const void *id,
				      size_t size)
{
	struct elf_file wanted = { .root = root, .build_id = id, .build_id_size = size };

	return size ? debug_try(&wanted, path, 0) ?: debug_by_build_id(&wanted) : NULL;
}
