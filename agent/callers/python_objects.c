#include "agent/callers/python_objects.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "agent/link/link.h"

#define TYPE_NAME_OFFSET 24
#define STRING_STATE_OFFSET 32
#define STATE_WIDTH(state) ((state) >> 2 & 7)
#define STATE_COMPACT 0x20
#define STATE_ASCII 0x40
/* Python keeps a byte of a file's name that is no text as this plus the byte. */
#define ESCAPED_BYTES 0xdc00

static const struct python_layout layouts[] = {
	{ 8, { 0, 24 }, { 24, 32, 104, 360, 0 }, { 104, 112, 0 }, { 48, 72 } },
	{ 9, { 0, 24 }, { 24, 32, 104, 360, 0 }, { 104, 112, 0 }, { 48, 72 } },
	{ 10, { 0, 24 }, { 24, 32, 96, 352, 0 }, { 104, 112, 0 }, { 48, 72 } },
	{ 11, { 56, 8 }, { 48, 32, 56, 72, 69 }, { 112, 120, 184 }, { 48, 72 } },
	{ 12, { 56, 0 }, { 8, 0, 56, 72, 70 }, { 112, 120, 192 }, { 40, 56 } },
	{ 13, { 0, 72 }, { 8, 0, 56, 72, 70 }, { 112, 120, 200 }, { 40, 56 } },
	{ 14, { 0, 72 }, { 8, 0, 56, 80, 74 }, { 112, 120, 208 }, { 40, 56 } },
};

struct python python;

/*
 * Alphas and betas may have other layouts. Builds without the GIL, or with a list of all objects,
 * show by where an object has its type.
 */
static const struct python_layout *find_layout(const char *version)
{
	char *rest;

	if (strncmp(version, "3.", strlen("3.")) != 0 || sizeof(void *) != sizeof(uint64_t))
		return NULL;

	unsigned long minor = strtoul(version + strlen("3."), &rest, 10);
	rest += strspn(rest, ".0123456789");
	if (*rest == 'a' || *rest == 'b' ||
	    python_pointer(python.code_type, PYTHON_TYPE_OFFSET) !=
		    dlsym(RTLD_DEFAULT, "PyType_Type"))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}

void python_objects_bind(void)
{
	const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");

	if (python.layout || !get_version)
		return;

	const char *version = get_version();
	python.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
	python.own_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
	python.line_of = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
	python.code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
	python.cell_type = dlsym(RTLD_DEFAULT, "PyCell_Type");
	python.string_type = dlsym(RTLD_DEFAULT, "PyUnicode_Type");
	if (python.is_initialized && python.own_thread && python.line_of && python.code_type)
		python.layout = find_layout(version);
	if (!python.layout)
		link_note("Launches have no Python line or module: acu reads the usual builds of "
			  "Python 3.%u to 3.%u, and this is another (%.*s).",
			  layouts[0].minor, layouts[COUNT_OF(layouts) - 1].minor,
			  (int)strcspn(version, " "), version);
}

/* 0 for a string whose characters do not follow it. */
static unsigned state_of(const char *string)
{
	unsigned state = *(const uint8_t *)(string + STRING_STATE_OFFSET);

	return state & STATE_COMPACT ? state : 0;
}

const char *python_ascii(const char *string)
{
	return state_of(string) & STATE_ASCII ? string + python.layout->characters.ascii : NULL;
}

static void append_character(struct description *description, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	char bytes[4];

	if (character >> 7 == (ESCAPED_BYTES + 0x80) >> 7) {
		description_append(description, &(char){ (char)character }, 1);
		return;
	}

	size_t last = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	for (size_t i = last; i; i--, character >>= 6)
		bytes[i] = (char)(0x80 | (character & 0x3f));
	bytes[0] = (char)(leads[last] | character);
	description_append(description, bytes, last + 1);
}

void python_append(struct description *description, const char *string)
{
	const char *ascii = python_ascii(string);
	const void *characters = string + python.layout->characters.other;
	size_t length = *(const size_t *)(string + PYTHON_LENGTH_OFFSET);
	unsigned width = STATE_WIDTH(state_of(string));

	if (ascii)
		description_append_text(description, ascii);
	for (size_t i = 0; !ascii && width && i < length && i < DESCRIPTION_BYTES; i++) {
		uint32_t character = width == 1   ? ((const uint8_t *)characters)[i]
				     : width == 2 ? ((const uint16_t *)characters)[i]
						  : ((const uint32_t *)characters)[i];

		append_character(description, character ? character : ' ');
	}
}

const char *python_class_name(const char *object)
{
	return *(const char *const *)(python_pointer(object, PYTHON_TYPE_OFFSET) +
				      TYPE_NAME_OFFSET);
}
