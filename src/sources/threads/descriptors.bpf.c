/* An iterator over descriptors, which tells who has certain files open and touches none of them. */
#include "bpf/task.h"
#include "bpf/waits.h"

extern const volatile struct wait_offsets wait_offsets;
extern struct bpf_map wanted_inodes;

/* The kernel's struct bpf_iter__task_file, and how its struct bpf_iter_meta starts. */
struct descriptor_iteration {
	struct {
		struct seq_file *file;
	} * meta;
	struct task_struct *task;
	__u32 fd __attribute__((aligned(8)));
	struct file *file;
};

int descriptors_iterate(struct descriptor_iteration *iteration)
{
	struct task_struct *task = iteration->task;
	struct file *file = iteration->file;

	if (!task || !file)
		return 0;

	struct descriptor found = { .inode = KERNEL_READ(__u64, file, wait_offsets.file_inode) };

	if (!bpf_map_lookup_elem(&wanted_inodes, &found.inode))
		return 0;
	found.file = (__u64)file;
	found.pid = task_visible_id(task_leader((__u64)task));
	found.tid = task_visible_id((__u64)task);
	found.fd = iteration->fd;
	found.mode = KERNEL_READ(__u32, file, wait_offsets.file_mode);
	bpf_seq_write(iteration->meta->file, &found, sizeof(found));
	return 0;
}
