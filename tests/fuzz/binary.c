/* Any file gives a line table whose rows lead only to earlier rows. */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/backends/cubin/line_table.h"
#include "tests/fuzz/target.h"

static void check_sequence(const struct line_sequence *sequence, void *unused)
{
	(void)unused;
	for (size_t i = 0; i < sequence->row_count; i++) {
		const struct line_row *row = &sequence->rows[i];

		if (row->caller > i || (row->file && !*row->file->path))
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("binary", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct binary_symbol function;
	struct binary binary;

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (binary_open(&binary, path, NULL)) {
		binary_find_function(&binary, "increment", &function);
		line_table_read(&binary, check_sequence, NULL);
	}
	binary_close(&binary);
	close(fd);
	return 0;
}
