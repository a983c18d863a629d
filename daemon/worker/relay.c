#include "daemon/worker/relay.h"

int relay_on_answer(struct session *session, const Acu__SamplingAnswer *answer)
{
	(void)session, (void)answer;
	return 0;
}
