/* A DWARF package: the .dwo files of a program, packed into one PROGRAM.dwp. */
#pragma once

#include <elfutils/libdw.h>

#include "base/macros.h"

struct dwarf_package;

/* NULL if the file is no package. `elf` must outlive the result. */
struct dwarf_package *dwarf_package_open(Elf *elf);
void dwarf_package_close(struct dwarf_package *package);

/* Has libdw join a skeleton unit to its other half, if that is in the package. */
bool dwarf_package_join(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *split);
