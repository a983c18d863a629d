/* Any bytes, read as a rule file, give notices or advice about a recorded report. */
#include <sys/mman.h>
#include <unistd.h>

#include "client/base/name_list.h"
#include "client/base/notice.h"
#include "client/output/profile/printout.h"
#include "client/sections/rulebook.h"
#include "proto/message.h"
#include "tests/fuzz/target.h"

/* From the repository's root, where tests/fuzz/run starts it. */
#define REPORT "tests/data/reports/faults.acurep"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) paths = name_list_create();
	g_autoptr(GPtrArray) sections = g_ptr_array_new();
	g_autoptr(GHashTable) identifiers = g_hash_table_new(g_str_hash, g_str_equal);
	struct section_library library = { sections, identifiers, .has_user_folders = true };
	const struct report_source source = { .name = REPORT, .path = REPORT };
	FILE *nowhere = fopen("/dev/null", "we");
	int fd = memfd_create("rules", MFD_CLOEXEC);

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	g_ptr_array_add(paths, g_strdup_printf("/proc/self/fd/%d", fd));
	notice_redirect(nowhere);
	library.rules = rulebook_read(paths, &library);
	if (library.rules->n_rules &&
	    !printout_run(nowhere, &(struct options){ .page = PAGE_DETAILS, .csv = size % 2 },
			  &(struct import_criteria){ .library = &library }, &source, 1))
		abort();
	notice_redirect(NULL);
	message_free(library.rules);
	fclose(nowhere);
	close(fd);
	return 0;
}
