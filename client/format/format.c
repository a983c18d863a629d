#include "client/format/format.h"

#include <inttypes.h>
#include <math.h>

#include "proto/support/job.h"
#include "proto/text/printable.h"

#define ELLIPSIS "..."
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_@%+=:,./-"

static bool is_continuous(const struct metric_value *value)
{
	return g_str_equal(value->unit, "%") || strstr(value->unit, "second") ||
	       g_str_has_suffix(value->unit, "/cycle") || g_str_has_suffix(value->name, ".ratio");
}

char *format_value(const struct metric_value *value, char text[FORMATTED_BYTES])
{
	bool is_ratio = strstr(value->name, ".per_") || g_str_has_suffix(value->name, ".ratio");
	bool is_whole = (g_str_equal(value->unit, "cycle") && !is_ratio) ||
			(value->value == floor(value->value) && !is_continuous(value));

	return g_ascii_formatd(text, FORMATTED_BYTES, is_whole ? "%.0f" : "%.2f", value->value);
}

char *format_count(uint64_t count, char text[FORMATTED_BYTES])
{
	snprintf(text, FORMATTED_BYTES, "%" PRIu64, count);
	return text;
}

/* printf() would take most of the time of printing a large trace. */
void format_append_count(GString *text, uint64_t count, int fewest_digits)
{
	char digits[sizeof("18446744073709551615")], *end = digits + sizeof(digits), *first = end;

	for (; count || end - first < fewest_digits; count /= 10)
		*--first = (char)('0' + count % 10);
	g_string_append_len(text, first, end - first);
}

void format_append_line(GString *text, const char *caption, const char *content)
{
	if (!content || !*content)
		return;
	printable_append(g_string_append(g_string_append(text, INDENT), caption), content);
	g_string_append_c(text, '\n');
}

char *format_shape(const uint64_t *extents, size_t count, char text[FORMATTED_BYTES])
{
	if (count == 3)
		snprintf(text, FORMATTED_BYTES, "(%" PRIu64 ",%" PRIu64 ",%" PRIu64 ")", extents[0],
			 extents[1], extents[2]);
	else
		g_strlcpy(text, "(?,?,?)", FORMATTED_BYTES);
	return text;
}

const char *format_unit(Acu__Unit unit)
{
	return unit == ACU__UNIT__GRAPH ? "graph" : unit == ACU__UNIT__RANGE ? "range" : "kernel";
}

char *format_workload(Acu__Unit unit, uint32_t kernel_count, char text[FORMATTED_BYTES])
{
	if (unit != ACU__UNIT__KERNEL && kernel_count)
		snprintf(text, FORMATTED_BYTES, "%s of %u kernel%s", format_unit(unit),
			 kernel_count, kernel_count == 1 ? "" : "s");
	else
		g_strlcpy(text, unit == ACU__UNIT__KERNEL ? "" : format_unit(unit),
			  FORMATTED_BYTES);
	return text;
}

char *format_sources(const Acu__Kernel *kernel, char text[FORMATTED_BYTES])
{
	*text = '\0';
	if (kernel->n_borrowed_columns)
		snprintf(text, FORMATTED_BYTES,
			 "this launch, and the slow counters of launch %" PRIu64
			 ", which did the same work",
			 kernel->identical_launch);
	else if (kernel->source_launches)
		snprintf(text, FORMATTED_BYTES, "%u launches of this %s", kernel->source_launches,
			 kernel->unit == ACU__UNIT__KERNEL ? "kernel and shape"
							   : format_unit(kernel->unit));
	return text;
}

const char *format_sharing(const Acu__Kernel *kernel)
{
	return kernel->is_under_mps ? "any other client of MPS" : "";
}

char *format_job(const Acu__Job *job)
{
	if (!job_has_name(job))
		return NULL;

	GString *text = g_string_new(NULL);
	if (*job->slurm_job)
		g_string_printf(text, "job %s%s%s", job->slurm_job, *job->slurm_step ? "." : "",
				job->slurm_step);
	if (*job->pod)
		g_string_append_printf(text, "%spod %s", text->len ? ", " : "", job->pod);
	return g_string_free(text, false);
}

char *format_rank(const Acu__Rank *rank, char text[FORMATTED_BYTES])
{
	*text = '\0';
	if (rank && rank->count)
		snprintf(text, FORMATTED_BYTES, "%u of %u", rank->number, rank->count);
	else if (rank)
		snprintf(text, FORMATTED_BYTES, "%u", rank->number);
	return text;
}

char *format_time(double nanoseconds, char text[FORMATTED_BYTES])
{
	static const char *const units[] = { " ns", " us", " ms", " s" };
	size_t unit = 0;

	for (; nanoseconds >= 999.995 && unit + 1 < G_N_ELEMENTS(units); unit++)
		nanoseconds /= 1000;
	if (isnan(nanoseconds))
		g_strlcpy(text, "-", FORMATTED_BYTES);
	else
		g_strlcat(
			g_ascii_formatd(text, FORMATTED_BYTES, unit ? "%.2f" : "%.0f", nanoseconds),
			units[unit], FORMATTED_BYTES);
	return text;
}

char *format_share(double share, char text[FORMATTED_BYTES])
{
	g_strlcpy(text, "-", FORMATTED_BYTES);
	if (!isnan(share))
		g_strlcat(g_ascii_formatd(text, FORMATTED_BYTES, "%.2f", share), "%",
			  FORMATTED_BYTES);
	return text;
}

char *format_rough_share(double share, char text[FORMATTED_BYTES])
{
	g_strlcat(g_ascii_formatd(text, FORMATTED_BYTES, share < 10 ? "%.1f" : "%.0f", share), "%",
		  FORMATTED_BYTES);
	return text;
}

static size_t width_at(const char *character)
{
	return g_unichar_iswide(g_utf8_get_char(character)) ? 2 : 1;
}

size_t format_width(const char *text)
{
	size_t width = 0;

	while (g_ascii_isprint(text[width]))
		width++;
	if (!text[width])
		return width;

	g_autoptr(GString) shown = g_string_new(NULL);
	printable_append(shown, text + width);
	for (const char *at = shown->str; *at; at = g_utf8_next_char(at))
		width += width_at(at);
	return width;
}

char *format_cut(const char *text, size_t columns)
{
	GString *shown = g_string_new(NULL);
	size_t room = columns - MIN(columns, strlen(ELLIPSIS)), used = 0;

	printable_append(shown, text);
	if (format_width(text) <= columns)
		return g_string_free(shown, false);

	const char *head = shown->str, *tail = shown->str + shown->len;
	for (; used + width_at(head) <= (room + 1) / 2; head = g_utf8_next_char(head))
		used += width_at(head);
	while ((used += width_at(g_utf8_prev_char(tail))) <= room)
		tail = g_utf8_prev_char(tail);

	gssize at = head - shown->str;
	return g_string_free(g_string_insert(g_string_erase(shown, at, tail - head), at, ELLIPSIS),
			     false);
}

void format_append_word(GString *command, const char *word)
{
	g_autofree char *quoted =
		*word && !word[strspn(word, PLAIN_CHARACTERS)] ? NULL : g_shell_quote(word);

	g_string_append(g_string_append(command, command->len ? " " : ""), quoted ? quoted : word);
}
