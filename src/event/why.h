/* The fields that explain a failed call. They follow each other from the first of ROLE_WHY. */
#pragma once

enum why_field {
	WHY_ORIGIN,
	WHY_PATH, /* a list of names, from the outermost function to the origin */
	WHY_LAST_CALL,
	WHY_LAST_RESULT,
	WHY_CAPABILITY,
	WHY_DENIED_BY,
	WHY_INTERPRETER, /* the file that execve() could not find, if that is not the program */
	WHY_UNSURE,	 /* why the error may have begun below the origin, or why none is known */
	WHY_PLACES,	 /* hidden: an address in each function of the path */
	WHY_FIELDS
};
