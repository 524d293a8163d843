/* Runs programs that iterate over tasks, or over their descriptors. */
#include "loader/iterator.h"

#include <errno.h>

#include "loader/kernel.h"

#define READ_SIZE 8192

struct sonde_error *iterator_attach(int program, uint32_t tid, int *link)
{
	union bpf_iter_link_info target;
	union bpf_attr attributes;

	memset(&target, 0, sizeof(target));
	target.task.tid = tid;
	memset(&attributes, 0, sizeof(attributes));
	attributes.link_create.prog_fd = program;
	attributes.link_create.attach_type = BPF_TRACE_ITER;
	attributes.link_create.iter_info = POINTER(&target);
	attributes.link_create.iter_info_len = sizeof(target);

	int made = KERNEL_BPF(BPF_LINK_CREATE, &attributes);

	if (made < 0)
		return error_kernel(-made, "cannot attach the iterator over threads");
	*link = made;
	return NULL;
}

struct sonde_error *iterator_run(int link, struct buffer *out)
{
	union bpf_attr attributes;
	ssize_t size;

	memset(&attributes, 0, sizeof(attributes));
	attributes.iter_create.link_fd = link;

	AUTO_CLOSE int iterator = KERNEL_BPF(BPF_ITER_CREATE, &attributes);

	if (iterator < 0)
		return error_kernel(-iterator, "cannot iterate over threads");
	/* The kernel breaks off with EAGAIN after so many threads with no output. */
	while ((size = read(iterator, buffer_reserve(out, READ_SIZE), READ_SIZE))) {
		if (size > 0)
			out->size += size;
		else if (errno != EAGAIN && errno != EINTR)
			return error_errno(errno, "cannot iterate over threads");
	}
	return NULL;
}
