#include "agent/session/function.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/link/link.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct function_session {
	void *functions;
	uint32_t count;
} session;

static int compare_symbols(const void *a, const void *b)
{
	return strncmp(((const struct function *)a)->symbol, ((const struct function *)b)->symbol,
		       FUNCTION_NAME_MAX_BYTES);
}

static void destroy(void *function)
{
	free(((struct function *)function)->symbol);
	free(function);
}

static struct function *announce(const char *symbol)
{
	struct function *function = malloc(sizeof(*function));
	Acu__FunctionName name = ACU__FUNCTION_NAME__INIT;

	if (!function)
		return NULL;
	function->symbol = strndup(symbol, FUNCTION_NAME_MAX_BYTES);
	if (!function->symbol || !tsearch(function, &session.functions, compare_symbols)) {
		destroy(function);
		return NULL;
	}
	function->id = name.id = session.count++;
	name.mangled = function->symbol;

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(FUNCTION, function, &name));
	acu__name_verdict__init(&function->verdict);
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_VERDICT)
		function->verdict = *reply->verdict;
	message_free(reply);
	return function;
}

const struct function *function_intern(const char *symbol)
{
	const struct function key = { .symbol = (char *)symbol };

	lock_take(&lock, LOCK_FUNCTIONS);
	struct function **found = tfind(&key, &session.functions, compare_symbols);
	const struct function *function = found ? *found : announce(symbol);
	lock_release(&lock, LOCK_FUNCTIONS);
	return function;
}

void function_reset(void)
{
	tdestroy(session.functions, destroy);
	session = (struct function_session){ 0 };
}
