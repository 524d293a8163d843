/* Finds the files of a program, their functions, and the places where a function ends. */
#include "ext/module.h"

#include "symbols/instructions.h"
#include "symbols/library.h"

DEFINE_CLEANUP(struct libraries *, libraries_free)

FUNCTION(program_files)
{
	CLEANUP(libraries_free_pointer) struct libraries *libraries = NULL;
	AUTO_REFERENCE PyObject *list = PyList_New(0);
	AUTO_REFERENCE PyObject *program = NULL;
	const struct elf_file *file;
	int pid;

	if (!list ||
	    !PARSE("iO&", KEYWORDS("pid", "program"), &pid, PyUnicode_FSConverter, &program))
		return NULL;
	libraries = libraries_new(pid, pid ? NULL : PyBytes_AS_STRING(program));
	for (size_t i = 0; (file = libraries_nth(libraries, i)); i++) {
		AUTO_FREE char *path = memory_printf("%s%s", file->root, file->path);

		if (!list_add_text(list, path))
			return NULL;
	}
	return TAKE(list);
}

static bool file_open(PyObject *path, struct elf_file **file)
{
	struct sonde_error *error = elf_file_open(NULL, PyBytes_AS_STRING(path), file);

	if (error)
		none_or_raise(error, "Failed to read '%s'", PyBytes_AS_STRING(path));
	return !error;
}

/* A compiler moves the rare paths of NAME to NAME.cold, which is never called. */
static bool is_cold(const struct symbol *symbol)
{
	return symbol && strstr(symbol->name, ".cold");
}

/* Takes over `item`. */
static bool list_add(PyObject *list, PyObject *item)
{
	AUTO_REFERENCE PyObject *taken = item;

	return taken && !PyList_Append(list, taken);
}

FUNCTION(file_functions)
{
	AUTO_REFERENCE PyObject *list = PyList_New(0);
	AUTO_REFERENCE PyObject *path = NULL;
	AUTO_ELF_FILE struct elf_file *file = NULL;
	uint64_t offset;

	if (!list || !PARSE("O&", KEYWORDS("file"), PyUnicode_FSConverter, &path) ||
	    !file_open(path, &file))
		return NULL;
	vector_for_each(symbol, &elf_file_symbols(file)->list)
		if (symbol->type == STT_FUNC && !is_cold(symbol) &&
		    elf_file_offset(file, symbol->address, &offset) &&
		    instruction_probing(file, symbol->address) == PROBING_WORKS &&
		    !list_add(list,
			      Py_BuildValue("NK", string_new(symbol->name, strlen(symbol->name)),
					    (unsigned long long)offset)))
			return NULL;
	return TAKE(list);
}

struct exits {
	struct elf_file *file;
	const struct symbol *function, *cold;
	PyObject *returns, *tail_jumps; /* lists of offsets */
	bool are_all;			/* it cannot leave in any other way */
};

static bool symbol_holds(const struct symbol *symbol, uint64_t address)
{
	return symbol && address - symbol->address < symbol->size;
}

/* The list in which an instruction belongs, or NULL if the function goes on after it. */
static PyObject *exit_classify(struct exits *exits, const struct instruction *instruction)
{
	const struct symbol *target;

	if (instruction->flow == FLOW_RETURN)
		return exits->returns;
	exits->are_all &= instruction->flow != FLOW_INDIRECT;
	if ((instruction->flow != FLOW_JUMP && instruction->flow != FLOW_BRANCH) ||
	    symbol_holds(exits->function, instruction->target))
		return NULL;
	target = elf_file_symbol_at(exits->file, instruction->target);
	if (is_cold(target)) {
		exits->cold = target;
		return NULL;
	}
	exits->are_all &= instruction->flow == FLOW_JUMP;
	return instruction->flow == FLOW_JUMP ? exits->tail_jumps : NULL;
}

static bool exits_add(struct exits *exits, const struct symbol *part)
{
	AUTO_VECTOR instruction_vector code = {};
	AUTO_ERROR struct sonde_error *error =
		instructions_decode(exits->file, part->address, part->address + part->size, &code);
	uint64_t offset;

	exits->are_all &= !error;
	vector_for_each(instruction, &code) {
		PyObject *list = exit_classify(exits, instruction);

		if (!list)
			continue;
		if (instruction_probing(exits->file, instruction->address) != PROBING_WORKS ||
		    !elf_file_offset(exits->file, instruction->address, &offset))
			exits->are_all = false;
		else if (!list_add(list, PyLong_FromUnsignedLongLong(offset)))
			return false;
	}
	return true;
}

FUNCTION(function_exits)
{
	AUTO_REFERENCE PyObject *returns = PyList_New(0);
	AUTO_REFERENCE PyObject *tail_jumps = PyList_New(0);
	AUTO_REFERENCE PyObject *path = NULL;
	AUTO_ELF_FILE struct elf_file *file = NULL;
	struct exits exits = { .returns = returns, .tail_jumps = tail_jumps };
	unsigned long long offset;
	uint64_t address = 0;

	if (!returns || !tail_jumps ||
	    !PARSE("O&K", KEYWORDS("file", "offset"), PyUnicode_FSConverter, &path, &offset) ||
	    !file_open(path, &file))
		return NULL;
	exits.file = file;
	if (elf_file_address(file, offset, &address))
		exits.function = elf_file_symbol_at(file, address);
	exits.are_all = exits.function && exits.function->address == address;
	if (exits.are_all &&
	    (!exits_add(&exits, exits.function) || (exits.cold && !exits_add(&exits, exits.cold))))
		return NULL;
	return Py_BuildValue("OON", returns, tail_jumps, PyBool_FromLong(exits.are_all));
}

PyMethodDef program_functions[] = {
	METHOD(program_files, "pid, program",
	       "The program and then the libraries of a process, or of a command if pid is 0."),
	METHOD(file_functions, "file", "The name and offset of each function that can be probed."),
	METHOD(function_exits, "file, offset",
	       "The offsets of a function's returns and tail jumps, and whether those are all."),
	{},
};
