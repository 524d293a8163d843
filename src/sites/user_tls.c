/*
 * Where the firing thread has its copy of a thread-local variable. A program's own lie at a fixed
 * distance from the thread pointer. A library's are found as its code finds them, through the slots
 * that the dynamic linker has filled.
 */
#include "arch/arch.h"
#include "sites/user.h"
#include "types/container.h"

#define WORD 8
#define ARM64_CONTROL_BLOCK_SIZE 16
#define GLIBC_VECTOR_ENTRY_SIZE 16

/* A descriptor holds a distance from the thread pointer, or else an address, which is larger. */
#define STATIC_DISTANCE_MAX (1 << 22)

enum access {
	ACCESS_NONE,
	ACCESS_DESCRIPTOR, /* the slot's second word may hold the distance */
	ACCESS_MODULE,	   /* the slot holds the file's number in the thread's vector of blocks */
	ACCESS_DISTANCE,   /* the slot holds the distance from the thread pointer */
};

struct slot {
	enum access access;
	uint64_t address;
	int64_t adjustment; /* from what the slot leads to, to the variable */
	bool names_variable;
};

const struct operand *user_thread_pointer(struct user_site *site)
{
	struct arena *arena = &site->site.finder->arena;
	struct type_member member;
	const struct type *task;
	AUTO_ERROR struct sonde_error *error =
		finder_kernel_type(site->site.finder, NAME_STRUCT, "task_struct", &task);

	if (error || site->site.is_32bit ||
	    !type_path_find(task, arch.abi == ABI_ARM64 ? "thread.uw.tp_value" : "thread.fsbase",
			    &member))
		return NULL;
	return operand_load(arena,
			    operand_add(arena, operand_task(arena), (int64_t)member.bit_offset / 8),
			    WORD, false);
}

bool user_tls_distance(struct elf_file *elf, int64_t *distance)
{
	if (elf->header.e_type != ET_EXEC && !(elf_file_dynamic_value(elf, DT_FLAGS_1) & DF_1_PIE))
		return false;
	vector_for_each(segment, &elf->segments) {
		uint64_t mask = MAX(segment->p_align, 1) - 1;

		if (segment->p_type != PT_TLS)
			continue;
		/* The block keeps the alignment that it has in the file. */
		if (arch.abi == ABI_ARM64)
			*distance =
				(int64_t)(ARM64_CONTROL_BLOCK_SIZE +
					  ((segment->p_vaddr - ARM64_CONTROL_BLOCK_SIZE) & mask));
		else
			*distance = -(int64_t)(segment->p_memsz +
					       (-(segment->p_vaddr + segment->p_memsz) & mask));
		return true;
	}
	return false;
}

static enum access access_of(uint32_t relocation)
{
	switch (relocation) {
	case R_X86_64_TPOFF64:
	case R_AARCH64_TLS_TPREL:
		return ACCESS_DISTANCE;
	case R_X86_64_DTPMOD64:
	case R_AARCH64_TLS_DTPMOD:
		return ACCESS_MODULE;
	case R_X86_64_TLSDESC:
	case R_AARCH64_TLSDESC:
		return ACCESS_DESCRIPTOR;
	default:
		return ACCESS_NONE;
	}
}

/*
 * Another file may override a variable that has a dynamic symbol, so a slot with its name is best,
 * and one with another name says nothing. A slot with no name leads into the file's own block.
 */
static struct slot slot_find(struct elf_file *elf, const char *name, const uint64_t *offset)
{
	AUTO_VECTOR relocation_vector relocations = {};
	struct slot best = {};

	elf_file_relocations(elf, &relocations);
	vector_for_each(relocation, &relocations) {
		struct slot slot = { access_of(GELF_R_TYPE(relocation->r_info)),
				     relocation->r_offset, -relocation->r_addend,
				     GELF_R_SYM(relocation->r_info) };

		if (!slot.access ||
		    (slot.names_variable
			     ? !name || strcmp(elf_file_relocated_name(elf, relocation), name) != 0
			     : !offset))
			continue;
		if (!slot.names_variable)
			slot.adjustment += (int64_t)*offset;
		if (slot.names_variable > best.names_variable ||
		    (slot.names_variable == best.names_variable && slot.access > best.access))
			best = slot;
	}
	return best;
}

static const struct operand *word_at(struct arena *arena, const struct operand *base,
				     int64_t offset)
{
	return operand_load(arena, operand_add(arena, base, offset), WORD, false);
}

static const struct operand *sum_of(struct arena *arena, const struct operand *a,
				    const struct operand *b)
{
	return operand_binary(arena, OP_ADD, false, a, b);
}

/*
 * glibc gives a thread its block of a library that was loaded later when the thread first uses it.
 * Until then the vector is too short, or has 0 or -1 there. Its length comes before its start.
 */
static const struct operand *glibc_block(struct arena *arena, const struct operand *thread,
					 const struct operand *number)
{
	const struct operand *vector = word_at(arena, thread, arch.abi == ABI_ARM64 ? 0 : WORD);
	const struct operand *block =
		word_at(arena,
			sum_of(arena, vector,
			       operand_binary(arena, OP_MUL, false, number,
					      operand_constant(arena, GLIBC_VECTOR_ENTRY_SIZE))),
			0);
	const struct operand *is_listed = operand_binary(
		arena, OP_LE, false, number, word_at(arena, vector, -GLIBC_VECTOR_ENTRY_SIZE));
	const struct operand *is_made =
		operand_binary(arena, OP_GT, true, block, operand_constant(arena, 0));

	return operand_provided(arena, operand_binary(arena, OP_AND, false, is_listed, is_made),
				block);
}

static bool uses_glibc(struct elf_file *elf)
{
	vector_for_each(needed, &elf_file_dynamic(elf)->needed)
		if (!strncmp(*needed, "ld-linux", strlen("ld-linux")) ||
		    !strcmp(*needed, "libc.so.6"))
			return true;
	return false;
}

static const struct operand *slot_follow(struct user_site *site, const struct operand *thread,
					 const struct slot *slot)
{
	struct arena *arena = &site->site.finder->arena;
	const struct operand *at =
		operand_near(arena, (int64_t)(slot->address - site->probe_address));
	const struct operand *first = word_at(arena, at, 0), *second = word_at(arena, at, WORD);

	switch (slot->access) {
	case ACCESS_DISTANCE:
		return sum_of(arena, thread, first);
	case ACCESS_MODULE:
		if (!uses_glibc(site->file->elf))
			return NULL;
		at = glibc_block(arena, thread, first);
		return slot->names_variable ? sum_of(arena, at, second) : at;
	case ACCESS_DESCRIPTOR:
		/* A descriptor that is bound lazily holds 0 or an address until its first use. */
		at = operand_binary(
			arena, OP_AND, false,
			operand_binary(arena, OP_NE, false, second, operand_constant(arena, 0)),
			operand_binary(arena, OP_LT, false,
				       operand_add(arena, second, STATIC_DISTANCE_MAX),
				       operand_constant(arena, 2L * STATIC_DISTANCE_MAX)));
		return operand_provided(arena, at, sum_of(arena, thread, second));
	default:
		return NULL;
	}
}

void user_tls_locate(struct user_site *site, const char *name, const uint64_t *offset,
		     struct variable *found)
{
	struct arena *arena = &site->site.finder->arena;
	const struct operand *thread = user_thread_pointer(site), *address = NULL;
	int64_t distance;

	if (thread && offset && user_tls_distance(site->file->elf, &distance)) {
		address = operand_add(arena, thread, distance + (int64_t)*offset);
	} else if (thread) {
		struct slot slot = slot_find(site->file->elf, name, offset);

		address = slot_follow(site, thread, &slot);
		address = address ? operand_add(arena, address, slot.adjustment) : NULL;
	}
	*found = (struct variable){ found->name, found->type, .address = address,
				    .missing = address ? NULL : THREAD_LOCAL_REASON };
}
