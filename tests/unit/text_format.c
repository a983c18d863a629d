#include "proto/text/text_format.h"

#include <criterion/criterion.h>

#include "proto/message.h"
#include "proto/text/text_file.h"
#include "sections.pb-c.h"

static Acu__Section *parse(const char *text, GError **error)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new_with_free_func(g_free);

	return text_format_parse(&acu__section__descriptor, text,
				 &(struct text_format_hooks){ .unknown_fields = unknown }, error);
}

static void assert_refused(const char *text, const char *message)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(parse(text, &error));
	cr_assert_str_eq(error->message, message);
}

Test(text_format, reads_every_spelling)
{
	Acu__Section *section = parse("identifier: 'A\\t' \"b\" # comment\n"
				      "display_name: “C”, Order: 7; // comment\n"
				      "Sets: [{Identifier: \"x\"}, <Identifier: \"y\">] /* ... */\n"
				      "Header{ Metrics { Name: \"m\" } ... }",
				      NULL);

	cr_assert_str_eq(section->identifier, "A\tb");
	cr_assert_str_eq(section->display_name, "C");
	cr_assert_eq(section->order, 7);
	cr_assert_eq(section->n_sets, 2);
	cr_assert_str_eq(section->sets[1]->identifier, "y");
	cr_assert_str_eq(section->header->metrics[0]->name, "m");
	message_free(section);
}

Test(text_format, reads_every_escape)
{
	Acu__Section *section =
		parse("Identifier: '\\x41\\101\\u00b5\\xc2\\xb5\\U0001F600\\\\x41\\user'", NULL);

	cr_assert_str_eq(section->identifier, "AAµµ😀\\x41user");
	message_free(section);
	assert_refused("Identifier: 'a\\x00'", "1:13: the escapes in this string are not UTF-8");
	assert_refused("Identifier: '\\ud800'", "1:13: the escapes in this string are not UTF-8");
}

Test(text_format, skips_and_lists_unknown_fields)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new_with_free_func(g_free);
	Acu__Section *section = text_format_parse(
		&acu__section__descriptor,
		"Odd { A: CC_70 B: [1, -2.5] C { D: \"}\" } } Odd: true Identifier: \"kept\"",
		&(struct text_format_hooks){ .unknown_fields = unknown }, NULL);

	cr_assert_str_eq(section->identifier, "kept");
	cr_assert_eq(unknown->len, 1);
	cr_assert_str_eq(unknown->pdata[0], "Odd");
	message_free(section);
}

Test(text_format, names_line_column_and_cause)
{
	assert_refused("\nIdentifier: A", "2:13: expected a string in quotes, but found 'A'");
	assert_refused("Identifier: \"é\" Order: -1",
		       "1:24: expected a whole number, but found '-1'");
	assert_refused("Identifier: \"A\nOrder: 1", "1:13: this string is not closed on its line");
	assert_refused("Header {\n  Metrics {\n}", "1:8: this block is never closed");
	assert_refused("}", "1:1: expected a field name, but found '}'");
	assert_refused("Sets: [", "1:8: expected '{', but the file ends");
}

Test(text_format, refuses_deep_nesting)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (int i = 0; i < 100000; i++)
		g_string_append(text, "A{");
	assert_refused(text->str, "1:66: blocks are nested more than 32 deep");
}

Test(text_format, reads_or_explains_every_mutation)
{
	static const char sample[] =
		"Identifier: \"A\\n\" Order: 3 Sets: [{Identifier: 'x'}]\n"
		"Header { Metrics { Label: \"L\" Name: \"n\" } } /* c */ # d\n";
	static const char alphabet[] = "{}[]<>:,;\"'\\#/*\n a1.";
	g_autoptr(GRand) random = g_rand_new_with_seed(2);

	for (int round = 0; round < 5000; round++) {
		g_autofree char *text = g_strdup(sample);
		g_autoptr(GError) error = NULL;

		for (int edit = 0; edit < 3; edit++)
			text[g_rand_int_range(random, 0, sizeof(sample) - 1)] =
				alphabet[g_rand_int_range(random, 0, sizeof(alphabet))];

		Acu__Section *section = parse(text, &error);
		cr_assert(section ? !error
				  : g_regex_match_simple("^\\d+:\\d+: \\w", error->message, 0, 0),
			  "%s", text);
		message_free(section);
	}
}

#define ASSERT_DECODES(bytes, expected)                                              \
	do {                                                                         \
		g_autofree char *text = text_decode(bytes, sizeof(bytes) - 1, NULL); \
		cr_assert_str_eq(text, expected);                                    \
	} while (0)

Test(text_file, reads_text_as_people_save_it)
{
	ASSERT_DECODES("", "");
	ASSERT_DECODES("\xEF\xBB\xBFx\r\ny\rz\x1A", "x\ny\nz");
	ASSERT_DECODES("x\xC2\xA0y\xE2\x80\x8Bz", "x yz");
	ASSERT_DECODES("\xFF\xFEx\0\r\0\n\0", "x\n");
	ASSERT_DECODES("\xFE\xFF\0x\0\xE9", "xé");
	ASSERT_DECODES("U\0n\0i\0t\0:\0 \0n\0s\0", "Unit: ns");
	ASSERT_DECODES("\0U\0n\0i\0t\0:\0 \0n\0s", "Unit: ns");
	ASSERT_DECODES("Label: \x93Time in \xB5s\x94", "Label: “Time in µs”");
	ASSERT_DECODES("Label: \"Time in µs\"", "Label: \"Time in µs\"");
	ASSERT_DECODES("The time that the kernel takes in µs",
		       "The time that the kernel takes in µs");
	cr_assert_null(text_decode("Label: \"a\0b\"", 12, NULL));
}
