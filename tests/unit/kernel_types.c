/* The type model, and what it imports from this kernel's BTF and from tracefs formats. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/btf.h>
#include <cmocka.h>
#include <linux/perf_event.h>
#include <netinet/ip.h>

#include "symbols/kallsyms.h"
#include "types/btf.h"
#include "types/btf_peek.h"
#include "types/tracefs_format.h"

static struct arena arena;
static struct btf_types *types;

static int types_load(void **state)
{
	(void)state;
	return btf_types_load(&types) != NULL;
}

static int types_free(void **state)
{
	(void)state;
	btf_types_free(types);
	arena_free(&arena);
	return 0;
}

static struct type_member member_of(const char *record, const char *name)
{
	const struct type *type = btf_types_find(types, TYPE_STRUCT, record, NULL);
	struct type_member member;

	assert_non_null(type);
	assert_true(type_member_find(type, name, &member));
	return member;
}

static void declarations_read_as_in_c(void **state)
{
	const struct type *text = type_pointer_to(&arena, &type_char);
	const struct type *function =
		type_function(&arena, text, &(struct type_member){ .name = "s", .type = text }, 1);
	const struct type *row = type_array_of(&arena, type_int(4, true), 3);

	(void)state;
	assert_string_equal(type_text(&arena, function, "f"), "char *f(char *s)");
	assert_string_equal(
		type_text(&arena, type_array_of(&arena, type_pointer_to(&arena, function), 2), "t"),
		"char *(*t[2])(char *s)");
	assert_string_equal(type_text(&arena, type_pointer_to(&arena, row), NULL), "int (*)[3]");
	assert_int_equal(type_size(type_array_of(&arena, row, 5)), 60);
}

static void types_that_contain_themselves_end(void **state)
{
	struct type alias = { .kind = TYPE_TYPEDEF, .name = "loop", .target = &alias };
	struct type array = { .kind = TYPE_ARRAY, .length = 1, .target = &array };
	struct type record = { .kind = TYPE_STRUCT, .member_count = 2 };
	struct type_member members[] = { { .type = &record }, { .type = &record } }, found;

	(void)state;
	record.members = members;
	assert_int_equal(type_strip(&alias)->kind, TYPE_VOID);
	assert_int_equal(type_size(&array), 0);
	assert_string_equal(type_text(&arena, &array, NULL), "...");
	assert_false(type_member_find(&record, "x", &found));
}

static void layouts_are_the_compilers(void **state)
{
	(void)state;
	assert_int_equal(member_of("perf_event_attr", "sample_freq").bit_offset,
			 offsetof(struct perf_event_attr, sample_freq) * 8);
	assert_int_equal(member_of("iphdr", "daddr").bit_offset, offsetof(struct iphdr, daddr) * 8);
	assert_int_equal(member_of("iphdr", "version").bit_offset, 4);
	assert_int_equal(member_of("iphdr", "version").bit_size, 4);
	assert_true(type_target(member_of("task_struct", "comm").type)->is_char);
}

static void namesakes_that_differ_are_marked(void **state)
{
	const struct type *type;
	int64_t value;

	(void)state;
	/* Each file system has these options in an order of its own. */
	assert_true(btf_types_enumerator(types, "Opt_uid", &value, &type) && type->has_rival);
	assert_true(btf_types_enumerator(types, "PIDTYPE_PID", &value, &type) && !type->has_rival);
	assert_true(btf_types_find(types, TYPE_STRUCT, "getdents_callback", NULL)->has_rival);
	assert_false(btf_types_find(types, TYPE_STRUCT, "task_struct", NULL)->has_rival);
}

static void enumerators_keep_width_and_sign(void **state)
{
	const struct type *type;
	int64_t value;

	(void)state;
	assert_true(btf_types_enumerator(types, "PERF_CONTEXT_USER", &value, &type));
	assert_int_equal(value, PERF_CONTEXT_USER);
	assert_int_equal(type_size(type), 8);
	assert_true(btf_types_enumerator(types, "PERF_EVENT_STATE_OFF", &value, &type));
	assert_int_equal(value, -1);
	assert_false(btf_types_enumerator(types, "NO_SUCH_ENUMERATOR", &value, &type));
}

static void peeking_agrees_with_loading(void **state)
{
	static const char *const records[] = { "task_struct", "page", "sk_buff", "mount" };
	AUTO_BTF_PEEK struct btf_peek *peek = NULL;
	uint32_t offset, size, count, id;

	(void)state;
	assert_null(btf_peek_open(&peek));
	for (size_t i = 0; i < ARRAY_SIZE(records); i++) {
		const struct type_member *members =
			type_members(btf_types_find(types, TYPE_STRUCT, records[i], NULL), &count);

		assert_true(count);
		for (const struct type_member *member = members; count--; member++) {
			if (!member->name)
				continue;
			assert_null(
				btf_peek_member(peek, records[i], member->name, &offset, &size));
			assert_int_equal(offset, member->bit_offset / 8);
			assert_int_equal(size, type_size(member->type));
		}
	}
	assert_null(btf_peek_member(peek, "sock", "__sk_common.skc_dport", &offset, NULL));
	assert_int_equal(offset * 8, member_of("sock_common", "skc_dport").bit_offset);

	AUTO_ERROR struct sonde_error *missing = btf_peek_member(peek, "file", "f_pat", NULL, NULL);

	assert_int_equal(missing->code, ERROR_NOT_FOUND);

	/* Often enough for the importer to go over to its index. */
	for (int i = 0; i < 8; i++) {
		assert_string_equal(
			type_text(&arena, btf_types_function(types, "vfs_read", &id), "f"),
			"ssize_t f(struct file *file, char *buf, size_t count, loff_t *pos)");
		assert_int_equal(btf_peek_id(peek, BTF_KIND_FUNC, "vfs_read"), id);
	}
}

static unsigned lookups;

static const struct type *counted_find(struct type_source *source, enum type_kind kind,
				       const char *name)
{
	(void)source;
	lookups++;
	return btf_types_find(types, kind, name, NULL);
}

static void formats_need_btf_only_behind_pointers(void **state)
{
	static const char text[] =
		"name: sample\nID: 77\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		"\tfield:char comm[TASK_COMM_LEN];\toffset:8;\tsize:16;\tsigned:1;\n"
		"\tfield:__u8 peer[sizeof(struct sockaddr_in6)];\toffset:24;\tsize:28;\tsigned:0;\n"
		"\tfield:__data_loc char[] path;\toffset:52;\tsize:4;\tsigned:1;\n"
		"\tfield:__rel_loc u32[] ids;\toffset:56;\tsize:4;\tsigned:0;\n"
		"\tfield:blk_thing_t state;\toffset:60;\tsize:2;\tsigned:1;\n"
		"\tfield:unsigned long args[6];\toffset:64;\tsize:48;\tsigned:0;\n"
		"\tfield:const struct file * file;\toffset:112;\tsize:8;\tsigned:0;\n\n"
		"print fmt: \"%s\", unknown_function(REC->comm)\n";
	static const struct {
		const char *text;
		uint32_t offset, size;
		enum field_storage storage;
	} expected[] = {
		{ "char comm[16]", 8, 16, FIELD_INLINE },
		{ "__u8 peer[28]", 24, 28, FIELD_INLINE },
		{ "char path[]", 52, 0, FIELD_DATA_LOC },
		{ "u32 ids[]", 56, 0, FIELD_REL_LOC },
		{ "blk_thing_t state", 60, 2, FIELD_INLINE },
		{ "unsigned long args[6]", 64, 48, FIELD_INLINE },
		{ "struct file *file", 112, 8, FIELD_INLINE },
	};
	struct type_source source = { counted_find };
	struct event_format format;
	struct type_member member;

	(void)state;
	assert_null(event_format_parse(&arena, "test", text, &source, &format));
	assert_int_equal(format.id, 77);
	assert_int_equal(format.field_count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct format_field *field = &format.fields[i];

		assert_string_equal(type_text(&arena, field->type, field->name), expected[i].text);
		assert_int_equal(field->offset, expected[i].offset);
		assert_int_equal(type_size(field->type), expected[i].size);
		assert_int_equal(field->storage, expected[i].storage);
	}
	assert_true(type_strip(format.fields[4].type)->is_signed);
	assert_int_equal(lookups, 0);
	assert_true(type_member_find(type_target(format.fields[6].type), "f_flags", &member));
	assert_int_equal(lookups, 1);
}

static void addresses_find_their_symbols(void **state)
{
	struct kallsyms table = {};

	(void)state;
	buffer_add_string(&table.text, "0000000000000040 A per_cpu\n"
				       "ffffffff81000000 T first\n"
				       "ffffffff81000000 T alias\n"
				       "ffffffff81000100 T _etext\n"
				       "ffffffffc0000200 t late\t[one]\n"
				       "ffffffffc0000000 t early\t[two]\n");
	kallsyms_parse(&table);
	assert_string_equal(kallsyms_at(&table, 0xffffffff810000ff)->name, "first");
	assert_string_equal(kallsyms_at(&table, 0xffffffffc00001ff)->module, "two");
	assert_string_equal(kallsyms_at(&table, 0xffffffffc0000200)->name, "late");
	assert_int_equal(kallsyms_size(&table, kallsyms_find(&table, "alias")), 0x100);
	assert_null(kallsyms_at(&table, 0x48));
	assert_null(kallsyms_at(&table, 0xffff888000000000));
	assert_null(kallsyms_at(&table, 0xffffffff90000000));
	kallsyms_free(&table);
}

static void variables_of_one_name_are_told_apart(void **state)
{
	struct kallsyms table = {};
	bool has_rival;

	(void)state;
	buffer_add_string(&table.text, "ffffffff82000000 D __per_cpu_start\n"
				       "ffffffff82000008 D mine\n"
				       "ffffffff82000010 D __per_cpu_end\n"
				       "ffffffff83000000 d debug\n"
				       "ffffffff83000008 b debug\n"
				       "ffffffff83000010 d count\n"
				       "ffffffff83000018 D count\n"
				       "ffffffffc0000000 d debug\t[one]\n");
	kallsyms_parse(&table);
	assert_non_null(kallsyms_variable(&table, "debug", NULL, &has_rival));
	assert_true(has_rival);
	assert_string_equal(kallsyms_variable(&table, "debug", "one", &has_rival)->module, "one");
	assert_false(has_rival);
	assert_true(kallsyms_variable(&table, "count", "one", &has_rival)->is_global);
	assert_false(has_rival);
	assert_true(kallsyms_is_per_cpu(&table, kallsyms_find(&table, "mine")));
	assert_false(kallsyms_is_per_cpu(&table, kallsyms_find(&table, "count")));
	kallsyms_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(declarations_read_as_in_c),
		cmocka_unit_test(types_that_contain_themselves_end),
		cmocka_unit_test(layouts_are_the_compilers),
		cmocka_unit_test(namesakes_that_differ_are_marked),
		cmocka_unit_test(enumerators_keep_width_and_sign),
		cmocka_unit_test(peeking_agrees_with_loading),
		cmocka_unit_test(formats_need_btf_only_behind_pointers),
		cmocka_unit_test(addresses_find_their_symbols),
		cmocka_unit_test(variables_of_one_name_are_told_apart),
	};

	return cmocka_run_group_tests(tests, types_load, types_free);
}
