/* Checks the functions of a script that deal in addresses: of symbols, networks and cgroups. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#include "arch/arch.h"
#include "compiler/check/library.h"
#include "sites/kernel.h"

#define ERRNO_MAX 4095
#define MAC_SIZE 6

static struct sonde_error *kernel_address(struct checker *checker, struct span span,
					  const char *name, const struct expr **address)
{
	const struct kallsyms *kallsyms;

	TRY(kernel_symbols(finder_kernel(checker->site->finder), &kallsyms));

	const struct kernel_symbol *symbol = kallsyms_find(kallsyms, name);

	*address = expr_constant(&checker->make, symbol ? (int64_t)symbol->address : 0);
	if (!symbol)
		return error_at(span, "the kernel lists no symbol '%s'", name);
	return kallsyms->has_addresses
		       ? NULL
		       : error_at(span, "the kernel hides its addresses; see kernel.kptr_restrict");
}

/* A number, which can also be read through as a pointer to a word. */
static struct sonde_error *call_kaddr(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	const struct expr *address = NULL;
	const char *name;

	TRY(check_constant_text(checker, node->operands[0], &name));
	TRY(kernel_address(checker, node->operands[0]->span, name, &address));
	*out = typed_value(checker, type_int(8, false), address);
	return NULL;
}

static struct sonde_error *call_percpu_kaddr(struct checker *checker, const struct node *node,
					     struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	struct typed cpu = { .expr = expr_leaf(make, EXPR_BUILTIN, BUILTIN_CPU) };
	const struct statement *code = NULL;
	const struct expr *distances = NULL;

	TRY(call_kaddr(checker, node, out));
	TRY(kernel_address(checker, node->span, "__per_cpu_offset", &distances));
	if (node->operand_count > 1)
		TRY(check_integer(checker, node->operands[1], &cpu));
	TRY(expr_keep(checker, &code, &cpu.expr));

	const struct expr *row =
		expr_binary(make, OP_ADD, false, distances, expr_with(make, cpu.expr, OP_MUL, 8));
	const struct expr *address =
		expr_select(make, expr_with(make, cpu.expr, OP_LT, get_nprocs_conf()),
			    expr_binary(make, OP_ADD, false, out->expr, expr_load(make, row, 8)),
			    expr_constant(make, 0));

	*out = typed_value(checker, type_pointer_to(make->arena, type_int(8, false)),
			   expr_after(make, code, address));
	return NULL;
}

static struct sonde_error *call_uaddr(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	struct site *site = checker->site;
	struct variable global = {};
	struct suggestion near = {};

	if (site->point.kind != POINT_USER)
		return error_at(node->span, "uaddr() exists only in a uprobe, uretprobe or usdt");
	TRY(check_constant_text(checker, node->operands[0], &near.typed));
	if (!site->ops->variable || !site->ops->variable(site, near.typed, true, &global, &near) ||
	    !global.address)
		return error_at(node->operands[0]->span, "%s has no variable '%s'%s",
				site->point.file_name, near.typed, suggestion_text(&near));
	TRY(check_variable(checker, &global, out));

	uint64_t size = type_size(out->type);

	*out = typed_value(
		checker,
		checker_pointer_to(checker,
				   type_int(size == 1 || size == 2 || size == 4 ? size : 8, false)),
		out->expr);
	return NULL;
}

/* kptr and uptr. An address says by itself whose it is. */
static struct sonde_error *call_pointer(struct checker *checker, const struct node *node,
					struct typed *out)
{
	return check_scalar(checker, node->operands[0], out);
}

static struct sonde_error *call_is_err(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	TRY(check_any_address(checker, node->operands[0], out));
	*out = typed_value(checker, &type_bool,
			   expr_with(&checker->make, out->expr, OP_GE, -ERRNO_MAX));
	return NULL;
}

static struct sonde_error *call_bswap(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	const struct expr_maker *make = &checker->make;

	TRY(check_integer(checker, node->operands[0], out));

	int64_t size = (int64_t)type_size(out->type);
	const struct expr *value = expr_extend(make, out->expr, size * 8, false);

	if (value->kind == EXPR_CONSTANT)
		value = expr_constant(
			make, (int64_t)(__builtin_bswap64(value->number) >> (64 - size * 8)));
	else if (size > 1)
		value = expr_new(make,
				 (struct expr){ EXPR_SWAP, .number = size, .operands = { value } });
	*out = typed_value(checker, type_int(size, false), value);
	return NULL;
}

static struct sonde_error *call_ntop(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct type *type = type_opaque(checker, SCRIPT_INET, sizeof(struct inet_value));
	const struct statement *code = NULL;
	struct typed family = {}, address;
	uint32_t place;

	if (node->operand_count > 1)
		TRY(check_integer(checker, node->operands[0], &family));
	TRY(check(checker, node->operands[node->operand_count - 1], &address));

	uint64_t size = type_is_integer(address.type) ? 4 : type_size(address.type);

	if (!type_is_integer(address.type) &&
	    (address.held != HELD_MEMORY || (size != 4 && size != 16)))
		return error_at(address.span,
				"ntop() takes an integer, or an array of 4 or 16 bytes");
	TRY(place_new(checker, type, &place));
	statement_add(make, &code, STATEMENT_ZERO, place, .size = stored_size(type));
	statement_add(make, &code, STATEMENT_STORE, place,
		      .value = family.expr ?: expr_constant(make, size == 4 ? AF_INET : AF_INET6));
	if (type_is_integer(address.type))
		statement_add(make, &code, STATEMENT_STORE, place + 8,
			      .value = expr_extend(make, typed_bits(checker, &address), 32, false));
	else
		statement_add(make, &code, STATEMENT_READ, place + 8, size, .value = address.expr);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

static struct sonde_error *call_pton(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct in6_addr bytes;
	const char *text;

	TRY(check_constant_text(checker, node->operands[0], &text));

	bool is_long = strchr(text, ':');
	size_t size = is_long ? sizeof(struct in6_addr) : sizeof(struct in_addr);

	if (inet_pton(is_long ? AF_INET6 : AF_INET, text, &bytes) != 1)
		return error_at(node->operands[0]->span, "this is not an IPv4 or IPv6 address");
	*out = typed_memory(checker, type_array_of(checker->make.arena, type_int(1, false), size),
			    expr_literal(checker, text_intern(checker, text)->text, &bytes, size));
	return NULL;
}

static struct sonde_error *call_macaddr(struct checker *checker, const struct node *node,
					struct typed *out)
{
	TRY(check_any_address(checker, node->operands[0], out));
	return typed_opaque(checker, SCRIPT_MAC, expr_load(&checker->make, out->expr, MAC_SIZE),
			    NULL, NULL, out);
}

/* The kernel makes a cookie only for a pointer that the verifier knows to be a socket. */
static struct sonde_error *cookie_make(struct checker *checker, const struct expr *socket,
				       const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	struct site *site = checker->site;

	if (site->point.kind != POINT_KERNEL || !site->point.btf_id)
		return NULL;
	for (uint32_t i = 0; i < arch.argument_count; i++) {
		struct variable parameter = {};
		AUTO_ERROR struct sonde_error *absent = site->ops->argument(site, i, &parameter);
		const struct statement *call = NULL;
		struct typed value;

		if (absent || !parameter.type || kind_of(parameter.type) != TYPE_POINTER ||
		    strcmp(type_strip(type_target(parameter.type))->name ?: "", "sock") != 0)
			continue;
		TRY(check_variable(checker, &parameter, &value));
		TRY(routine_add(checker, &call,
				(struct routine_call){
					.helper = BPF_FUNC_get_socket_cookie,
					.acts = true,
					.arguments = { { ARGUMENT_PARAMETER, .place = i } } },
				NULL));
		statement_add(make, code, STATEMENT_IF,
			      .value = expr_binary(make, OP_EQ, false, socket,
						   typed_bits(checker, &value)),
			      .body = call);
	}
	return NULL;
}

/* A socket that has no cookie yet counts as a read that failed. */
static struct sonde_error *call_socket_cookie(struct checker *checker, const struct node *node,
					      struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct statement *code = NULL;
	struct type_member member;
	const struct type *common;

	TRY(check_scalar(checker, node->operands[0], out));
	if (kind_of(out->type) != TYPE_POINTER ||
	    strcmp(type_strip(type_target(out->type))->name ?: "", "sock") != 0)
		return error_at(out->span, "a struct sock * is needed here, but this is %s",
				checker_type_text(checker, out->type));
	TRY(finder_kernel_type(checker->site->finder, NAME_STRUCT, "sock_common", &common));
	if (!type_member_find(common, "skc_cookie", &member))
		return error_at(node->span, "this kernel's sockets have no cookies");

	const struct expr *socket = out->expr, *zero = expr_constant(make, 0);

	TRY(expr_keep(checker, &code, &socket));
	TRY(cookie_make(checker, socket, &code));

	const struct expr *cookie =
		expr_load(make, expr_with(make, socket, OP_ADD, (int64_t)member.bit_offset / 8), 8);

	cookie = expr_select(make, cookie, cookie, expr_fault(make, "it has no cookie"));
	*out = typed_value(checker, type_int(8, false),
			   expr_after(make, code, expr_select(make, socket, cookie, zero)));
	return NULL;
}

/* A cgroup's id is the inode number of its folder. */
static struct sonde_error *call_cgroupid(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	struct span span = node->operands[0]->span;
	struct statfs mount;
	struct stat status;
	const char *path;

	TRY(check_constant_text(checker, node->operands[0], &path));
	if (stat(path, &status) || statfs(path, &mount))
		return error_at(span, "cannot find this cgroup: %s", strerror(errno));
	if (mount.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
		return error_at(span, "this is not a folder of the unified cgroup hierarchy");
	*out = typed_value(checker, type_int(8, false),
			   expr_constant(&checker->make, (int64_t)status.st_ino));
	return NULL;
}

static struct sonde_error *call_cgroup_path(struct checker *checker, const struct node *node,
					    struct typed *out)
{
	const char *filter = "*";

	TRY(check_integer(checker, node->operands[0], out));
	if (node->operand_count > 1)
		TRY(check_constant_text(checker, node->operands[1], &filter));
	return typed_opaque(checker, SCRIPT_CGROUP_PATH, out->expr,
			    expr_constant(&checker->make, text_intern(checker, filter)->number),
			    NULL, out);
}

const struct function address_functions[] = {
	{ "kaddr", 1, 1, call_kaddr },
	{ "percpu_kaddr", 1, 2, call_percpu_kaddr },
	{ "uaddr", 1, 1, call_uaddr },
	{ "kptr", 1, 1, call_pointer },
	{ "uptr", 1, 1, call_pointer },
	{ "is_err", 1, 1, call_is_err },
	{ "bswap", 1, 1, call_bswap },
	{ "ntop", 1, 2, call_ntop },
	{ "pton", 1, 1, call_pton },
	{ "macaddr", 1, 1, call_macaddr },
	{ "socket_cookie", 1, 1, call_socket_cookie },
	{ "cgroupid", 1, 1, call_cgroupid },
	{ "cgroup_path", 1, 2, call_cgroup_path },
	{},
};
