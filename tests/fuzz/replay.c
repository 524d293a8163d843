/* replay FOLDER: runs a fuzz target on the inputs that were kept, in a build without libFuzzer. */
#include <err.h>
#include <fcntl.h>

#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
	AUTO_CLOSEDIR DIR *folder = argc == 2 ? opendir(argv[1]) : NULL;
	int count = 0;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		AUTO_BUFFER struct buffer input = {};

		if (entry->d_name[0] == '.')
			continue;
		if (file_read(dirfd(folder), entry->d_name, SIZE_MAX, &input))
			errx(1, "cannot read %s", entry->d_name);
		fprintf(stderr, "%s\n", entry->d_name);
		LLVMFuzzerTestOneInput((const uint8_t *)input.bytes, input.size);
		count++;
	}
	return !count;
}
