#include "client/pages/output.h"

#include <errno.h>

#include "client/notice.h"
#include "proto/support/failure.h"

void output_init(struct output *output, const struct options *options)
{
	output->printer = text_printer_create(stdout, options->page);
}

static void show_notes(const struct report *report, const char *name, bool has_kernels)
{
	const GPtrArray *notes = report_notes(report);
	g_autofree char *why_partial = report_why_partial(report);

	for (guint i = 0; i < notes->len; i++)
		notice(NOTICE_WARNING, "%s", (char *)notes->pdata[i]);
	if (!has_kernels)
		notice(NOTICE_WARNING, "The report %s holds no launches.", name);
	if (why_partial)
		notice(NOTICE_WARNING, "The report %s is partial: %s.", name, why_partial);
}

bool output_print(struct output *output, FILE *report_file, const char *name, GError **error)
{
	g_autoptr(GError) why = NULL;
	struct report *report = report_open(report_file, &why);
	struct kernel_view view;
	bool has_kernels = false;

	if (!report)
		return fail(error, "Cannot read %s: %s.", name ? name : "the report", why->message);
	for (; report_next_kernel(report, &view); has_kernels = true)
		output->printer->print_kernel(output->printer, &view);
	if (name)
		show_notes(report, name, has_kernels);
	report_close(report);
	return true;
}

bool output_finish(struct output *output, GError **error)
{
	output->printer->finish(output->printer);
	return (!fflush(stdout) && !ferror(stdout)) ||
	       fail(error, "Cannot write the output: %s.", g_strerror(errno));
}
