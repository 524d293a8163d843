/* Small readers of DWARF entries. Attributes are followed to an entry's origin and declaration. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/macros.h"

/* How deep entries may nest; a file can claim anything. */
#define DIE_DEPTH_MAX 128

#define die_for_each_child(child, parent)                                                          \
	for (Dwarf_Die child##_, *child = dwarf_child(parent, &child##_) ? NULL : &child##_;       \
	     child; child = dwarf_siblingof(child, child) ? NULL : child)

static inline bool die_number(Dwarf_Die *die, unsigned name, uint64_t *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), number);
}

static inline uint64_t die_number_or(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
	uint64_t number;

	return die_number(die, name, &number) ? number : otherwise;
}

static inline const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool die_flag(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	return !dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag) && flag;
}

/* The .dwo file that a skeleton unit names, or NULL. */
static inline const char *die_split_name(Dwarf_Die *unit)
{
	return die_string(unit, DW_AT_dwo_name) ?: die_string(unit, DW_AT_GNU_dwo_name);
}

/* `target` may be `die` itself. */
static inline bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

/* The entry that an inlined or separately compiled copy was made from; or else the entry itself. */
static inline Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;

	for (int i = 0; i < DIE_DEPTH_MAX && dwarf_hasattr(&origin, DW_AT_abstract_origin); i++)
		die_follow(&origin, DW_AT_abstract_origin, &origin);
	return origin;
}

/* DW_LANG_*, of the unit that first described the entry. */
static inline int die_language(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die), unit;

	return dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

/* Codes that were registered after DWARF 5, and that older headers lack. */
enum {
	LANGUAGE_CPP_17 = 0x2a,
	LANGUAGE_CPP_20 = 0x2b,
	LANGUAGE_C_17 = 0x2c,
	LANGUAGE_CPP_23 = 0x3a,
	LANGUAGE_C_23 = 0x3e,
};

static inline bool language_is_c(int language)
{
	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == LANGUAGE_C_17 || language == LANGUAGE_C_23;
}

static inline bool language_is_cpp(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == LANGUAGE_CPP_17 || language == LANGUAGE_CPP_20 ||
	       language == LANGUAGE_CPP_23;
}

/* Whether entries that are visible from outside may lie inside this one. */
static inline bool tag_is_container(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}
