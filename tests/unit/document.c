#include "client/output/html/document.h"

#include <criterion/criterion.h>

#include "client/base/notice.h"

Test(document, counts_and_tells_of_the_kernels_beyond_its_limit)
{
	char said[256] = "";
	FILE *nowhere = fopen("/dev/null", "we"), *log = fmemopen(said, sizeof(said), "w");
	struct document document;
	unsigned admitted = 0;

	document_begin(&document, nowhere);
	for (unsigned i = 0; i < DOCUMENT_MAX_KERNELS + 3; i++)
		admitted += document_admits(&document);
	notice_redirect(log);
	document_end(&document);
	notice_redirect(NULL);
	fclose(log);
	fclose(nowhere);
	cr_assert_eq(admitted, DOCUMENT_MAX_KERNELS);
	cr_assert(strstr(said, "leaves out the last 3 kernels"), "%s", said);
}

Test(document, admits_no_kernel_once_it_is_too_large)
{
	struct document document = { .size = ((uint64_t)DOCUMENT_MAX_MIB << 20) - 1 };

	cr_assert(document_admits(&document));
	document.size++;
	cr_assert_not(document_admits(&document));
}
