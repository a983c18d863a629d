#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "client/exit_status.h"
#include "client/help.h"
#include "client/notice.h"
#include "client/pages/output.h"
#include "client/report/format.h"
#include "client/session/profile.h"
#include "client/session/signals.h"
#include "config.h"
#include "proto/support/failure.h"

/* Otherwise a report could become descriptor 2, and take in our notices. */
static void occupy_closed_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	if (fd >= 0)
		close(fd);
}

static bool import_report(struct output *output, const char *name, GError **error)
{
	g_autofree char *with_suffix = g_strconcat(name, REPORT_SUFFIX, NULL);

	if (!g_file_test(name, G_FILE_TEST_IS_REGULAR) &&
	    g_file_test(with_suffix, G_FILE_TEST_EXISTS))
		name = with_suffix;

	FILE *file = fopen(name, "re");
	if (!file)
		return fail(error, "Cannot read %s: %s.", name, g_strerror(errno));

	bool printed = output_print(output, file, name, error);
	fclose(file);
	return printed;
}

static int import_reports(const struct options *options, GError **error)
{
	struct output output;
	bool read_all = true;

	output_init(&output, options);
	for (guint i = 0; i < options->imports->len; i++) {
		g_autoptr(GError) why = NULL;

		if (!import_report(&output, options->imports->pdata[i], &why)) {
			notice(NOTICE_ERROR, "%s", why->message);
			read_all = false;
		}
	}
	return output_finish(&output, error) && read_all ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int profile(const struct options *options, GError **error)
{
	struct section_library library;
	struct selection selection;
	int status = EXIT_FAILURE;

	if (section_library_load(&library, error)) {
		status = selection_make(&selection, options, &library, error)
				 ? profile_run(options, &library, &selection, error)
				 : EXIT_USAGE;
		selection_finish(&selection);
	}
	section_library_finish(&library);
	return status;
}

static int run(const struct options *options, int argc, GError **error)
{
	if (options->help || argc < 2) {
		help_print();
		return EXIT_SUCCESS;
	}
	if (options->version) {
		puts("acu " ACU_VERSION);
		return EXIT_SUCCESS;
	}
	if (options->imports->len)
		return import_reports(options, error);
	if (*options->command)
		return profile(options, error);
	failure_set(error, "No program to profile was given. See acu --help.");
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct options options;

	occupy_closed_standard_descriptors();

	int status = options_parse(&options, argc, argv, &error) ? run(&options, argc, &error)
								 : EXIT_USAGE;
	options_finish(&options);
	if (error)
		notice(NOTICE_ERROR, "%s", error->message);
	if (status >= 0)
		return status;
	signals_die_of(-status);
	return 128 - status;
}
