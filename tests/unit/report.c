#include "client/report/report.h"

#include <criterion/criterion.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/base/report_format.h"
#include "client/report/record_file.h"
#include "proto/message.h"

#define KERNEL_COUNT 3

static struct {
	uint8_t bytes[1024];
	size_t size;
	size_t kernel_ends[KERNEL_COUNT];
} sample;

static void append(int fd, Acu__Record record)
{
	cr_assert(record_file_append(fd, &record, NULL));
}

static void write_sample(void)
{
	int fd = memfd_create("sample", MFD_CLOEXEC);
	Acu__Session session = ACU__SESSION__INIT;
	Acu__Column column = ACU__COLUMN__INIT;
	Acu__Device device = ACU__DEVICE__INIT;
	Acu__Function function = ACU__FUNCTION__INIT;
	Acu__Kernel kernel = ACU__KERNEL__INIT;
	Acu__End end = ACU__END__INIT;

	column.name = "m.sum";
	device.n_columns = 1;
	device.columns = (Acu__Column *[]){ &column };
	function.demangled = "f";
	cr_assert(record_file_write_header(fd, NULL));
	append(fd, (Acu__Record)MESSAGE_WITH(ACU__RECORD, SESSION, session, &session));
	append(fd, (Acu__Record)MESSAGE_WITH(ACU__RECORD, DEVICE, device, &device));
	append(fd, (Acu__Record)MESSAGE_WITH(ACU__RECORD, FUNCTION, function, &function));
	for (kernel.id = 0; kernel.id < KERNEL_COUNT; kernel.id++) {
		double value = 100.0 + (double)kernel.id;

		kernel.n_values = 1;
		kernel.values = &value;
		append(fd, (Acu__Record)MESSAGE_WITH(ACU__RECORD, KERNEL, kernel, &kernel));
		sample.kernel_ends[kernel.id] = lseek(fd, 0, SEEK_CUR);
	}
	append(fd, (Acu__Record)MESSAGE_WITH(ACU__RECORD, END, end, &end));
	sample.size = pread(fd, sample.bytes, sizeof(sample.bytes), 0);
	close(fd);
}

TestSuite(report, .init = write_sample);

/* Returns the number of kernels, each checked, or -1 if it is no report. */
static int read_sample(size_t size, bool *is_partial)
{
	FILE *file = fmemopen(sample.bytes, size, "r");
	struct report *report = report_open(file, NULL);
	struct kernel_view view;
	int count = -1;

	if (report) {
		for (count = 0; report_next_kernel(report, &view); count++)
			cr_assert_eq(kernel_value(&view, "m.sum").value,
				     100.0 + (double)view.kernel->id);

		g_autofree char *why = report_why_partial(report);
		*is_partial = why != NULL;
		report_close(report);
	}
	fclose(file);
	return count;
}

Test(report, cut_at_any_byte_yields_every_whole_kernel)
{
	for (size_t size = 1; size <= sample.size; size++) {
		int expected = size < sizeof(struct report_header) ? -1 : 0;
		bool is_partial = true;

		for (size_t i = 0; i < KERNEL_COUNT; i++)
			expected += sample.kernel_ends[i] <= size;
		cr_assert_eq(read_sample(size, &is_partial), expected, "cut at %zu", size);
		cr_assert_eq(is_partial, size < sample.size);
	}
}

Test(report, a_flipped_bit_is_noticed_and_costs_one_record)
{
	for (size_t bit = 0; bit < sample.size * 8; bit++) {
		size_t byte = bit / 8;
		bool is_partial = true;

		sample.bytes[byte] ^= 1 << bit % 8;
		int count = read_sample(sample.size, &is_partial);
		sample.bytes[byte] ^= 1 << bit % 8;

		cr_assert(is_partial, "bit %zu", bit);
		cr_assert_eq(count < 0, byte < sizeof(struct report_header));
		if (byte >= sample.kernel_ends[0] && byte < sample.kernel_ends[KERNEL_COUNT - 1])
			cr_assert_eq(count, KERNEL_COUNT - 1, "bit %zu", bit);
	}
}

Test(report, skips_a_kind_of_record_from_the_future)
{
	static const uint8_t field_99[] = { 0x9A, 0x06, 0x01, 0x2A };
	struct record_header header = { sizeof(field_99), crc32(0, field_99, sizeof(field_99)), 0 };
	bool is_partial = true;

	header.header_crc = record_header_crc(&header);
	memcpy(sample.bytes + sample.size, &header, sizeof(header));
	memcpy(sample.bytes + sample.size + sizeof(header), field_99, sizeof(field_99));
	cr_assert_eq(read_sample(sample.size + sizeof(header) + sizeof(field_99), &is_partial),
		     KERNEL_COUNT);
	cr_assert_not(is_partial);
}
