#include "agent/cuda/source/values.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/link/link.h"
#include "proto/protocol.h"

#define PROCESS_MAX_BYTES (2UL << 30)

/* A write beyond the limit on files would end the program with a signal. */
static bool has_room_for(struct values *values, size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur ||
	    size > PROCESS_MAX_BYTES - values->saved_bytes)
		return false;
	values->saved_bytes += size;
	return true;
}

static bool find_checksum(int fd, size_t size, uint32_t *checksum)
{
	void *copy = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	CUpti_GetCubinCrcParams query = { CUpti_GetCubinCrcParamsSize, size, copy, 0 };

	if (copy == MAP_FAILED)
		return false;

	bool is_found = !api.cuptiGetCubinCrc(&query);
	munmap(copy, size);
	*checksum = query.cubinCrc;
	return is_found;
}

/*
 * CUPTI does not promise that `bytes` outlast its callback. Only the kernel reads them, which
 * cannot fault, and the file is named by the checksum of what it really holds. A failure
 * only costs lines and assembly.
 */
static uint32_t save_binary(void *data, const void *bytes, size_t size)
{
	struct values *values = data;
	char draft[PATH_MAX], name[PATH_MAX];
	uint32_t checksum;

	if (snprintf(draft, sizeof(draft), "%s/draft-XXXXXX", values->binary_folder) >= PATH_MAX ||
	    !has_room_for(values, size))
		return 0;

	int fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return 0;
	if (write(fd, bytes, size) != (ssize_t)size || !find_checksum(fd, size, &checksum) ||
	    snprintf(name, sizeof(name), "%s/" BINARY_FILE_FORMAT, values->binary_folder,
		     checksum) < 0 ||
	    rename(draft, name)) {
		unlink(draft);
		checksum = 0;
	}
	close(fd);
	return checksum;
}

static uint32_t hand_over(struct values *values, const char *symbol)
{
	return *values->binary_folder && api.cuptiGetCubinCrc
		       ? modules_hand_over(&values->program->modules, symbol, save_binary, values)
		       : 0;
}

void values_announce(struct values *values, uint32_t device, const struct function **functions,
		     size_t count)
{
	Acu__UpcomingCode code = ACU__UPCOMING_CODE__INIT;

	code.device = device;
	code.binaries = calloc(count, sizeof(*code.binaries));
	code.functions = calloc(count, sizeof(*code.functions));
	for (size_t i = 0; code.binaries && code.functions && i < count; i++)
		if ((code.binaries[code.n_functions] = hand_over(values, functions[i]->symbol)))
			code.functions[code.n_functions++] = functions[i]->id;
	code.n_binaries = code.n_functions;
	if (code.n_functions)
		link_send(AGENT_MESSAGE(UPCOMING_CODE, upcoming_code, &code));
	free(code.binaries);
	free(code.functions);
}

static const struct function *find_function(struct values *values, const char *symbol)
{
	if (symbol == values->last_symbol)
		return values->last_function;
	hand_over(values, symbol);
	values->last_symbol = symbol;
	return values->last_function = function_intern(symbol);
}

void values_add(struct values *values, struct value value)
{
	if (values->missing_reason || !value.amount || !value.symbol)
		return;

	const struct function *function = find_function(values, value.symbol);
	if (values->amounts.count == SOURCE_VALUES_MAX)
		values->missing_reason = REASON_TOO_MANY_VALUES;
	else if (!function || !vector_push(&values->binaries, value.binary) ||
		 !vector_push(&values->functions, function->id) ||
		 !vector_push(&values->offsets, value.offset) ||
		 !vector_push(&values->counters, value.counter) ||
		 !vector_push(&values->amounts, value.amount))
		values->missing_reason = REASON_NO_HOST_MEMORY;
}

void values_send(struct values *values, Acu__SourceValues message, enum reason missing_reason)
{
	message.missing_reason =
		(char *)reason_text(missing_reason ? missing_reason : values->missing_reason);
	if (!message.missing_reason) {
		message.n_binaries = message.n_functions = message.n_offsets =
			values->amounts.count;
		message.n_counters = message.n_values = values->amounts.count;
		message.binaries = values->binaries.items;
		message.functions = values->functions.items;
		message.offsets = values->offsets.items;
		message.counters = values->counters.items;
		message.values = values->amounts.items;
	}
	link_send(AGENT_MESSAGE(SOURCE_VALUES, source_values, &message));
	values->binaries.count = values->functions.count = values->offsets.count = 0;
	values->counters.count = values->amounts.count = 0;
	values->missing_reason = NO_REASON;
	values->last_symbol = NULL;
}

void values_finish(struct values *values)
{
	free(values->binaries.items);
	free(values->functions.items);
	free(values->offsets.items);
	free(values->counters.items);
	free(values->amounts.items);
}
