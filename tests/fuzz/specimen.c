/* What fuzzed probes look at: a library with DWARF and, compiled to BTF, a kernel of few types. */
typedef unsigned char u8;
typedef unsigned int u32;
typedef long long s64;

enum colour {
	RED = -1,
	GREEN,
	BLUE = 1 << 20
};

struct dentry {
	struct dentry *d_parent;
	const char *d_name;
};

struct file {
	u32 f_mode;
	struct {
		struct dentry *dentry;
	} f_path;
};

struct sockaddr {
	unsigned short sa_family;
	char sa_data[14];
};

struct pt_regs {
	unsigned long ip, sp, regs[4];
};

struct task_struct {
	int pid;
	char comm[16];
	struct task_struct *parent;
	struct pt_regs *regs;
};

struct pair {
	int a;
	float b;
};

struct item {
	struct item *next;
	enum colour colour;
	int low : 3;
	u32 high : 29;
	_Bool flag;
	union {
		s64 number;
		double real;
		u8 bytes[16];
	};
	__int128 wide;
	struct pair grid[2][3];
	char name[8], page[5000];
	const char **words;
	int (*call)(int);
	struct hidden *hidden;
	struct sockaddr address;
	short rest[];
};

struct item global;
struct task_struct task;

long f(struct item *item, const char *text, int n, struct file *file, struct pair pair)
{
	volatile short local[3] = { 1, 2, (short)n };

	return item->low + *text + local[n] + file->f_mode + pair.a;
}

const char *g(enum colour colour, u8 byte, void *any, char **words)
{
	return colour == RED ? any : words[byte];
}

#ifndef __bpf__
#include <sys/sdt.h>

struct pair h(double real, struct item item, __int128 wide)
{
	STAP_PROBE3(p, n, item.colour, item.words, 7);
	return (struct pair){ (int)wide + item.low, (float)real };
}
#endif
