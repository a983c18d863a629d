#include "agent/callers/description.h"

#include <string.h>

#define DIGITS_MAX 20

void description_begin(struct description *description, enum field field)
{
	if (description->length + 2 > DESCRIPTION_BYTES)
		return;
	description->text[description->length++] = (char)field;
	description->text[description->length++] = '\0';
}

void description_append(struct description *description, const char *text, size_t length)
{
	size_t room = DESCRIPTION_BYTES - description->length;

	/* With less, the field may not have been begun. */
	if (room < 2)
		return;
	length = length < room ? length : room;
	memcpy(description->text + description->length - 1, text, length);
	description->length += length;
	description->text[description->length - 1] = '\0';
}

void description_append_text(struct description *description, const char *text)
{
	description_append(description, text, strlen(text));
}

/* snprintf() would take as long as all the rest of a caller. */
void description_append_number(struct description *description, uint64_t number)
{
	char digits[DIGITS_MAX], *end = digits + DIGITS_MAX, *first = end;

	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	description_append(description, first, end - first);
}

void description_add(struct description *description, enum field field, const char *text)
{
	if (!*text)
		return;
	description_begin(description, field);
	description_append_text(description, text);
}
