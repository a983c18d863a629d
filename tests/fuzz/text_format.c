/* Any bytes, read as a section file, give a section or an error. */
#include "proto/text/text_format.h"

#include "proto/message.h"
#include "proto/text/text_file.h"
#include "sections.pb-c.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	g_autofree char *text = text_decode((const char *)data, size, &error);
	const struct text_format_hooks hooks = { .unknown_fields = unknown };
	Acu__Section *section =
		text ? text_format_parse(&acu__section__descriptor, text, &hooks, &error) : NULL;

	g_assert(!section != !error);
	message_free(section);
	return 0;
}
