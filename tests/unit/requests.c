#include "daemon/root/supervisor/requests.h"

#include <criterion/criterion.h>
#include <errno.h>

#include "daemon/root/supervisor/workers.h"
#include "proto/message.h"

/* Of one request to a new supervisor, which lets only uid 1 profile. */
static int result_of(uid_t uid, Acu__SupervisorRequest request)
{
	struct config *config = config_parse("test", "[access]\nprofile = 1", NULL);
	struct event_base *loop = event_base_new();
	struct supervised session = { .caller = { .id = 1, .uid = uid } };
	struct requests requests;

	session.caller.rights = config_rights(config, &(struct credentials){ .uid = uid });
	requests_init(&requests, loop, config, "/nonexistent");
	requests_add_session(&requests, &session);

	int result = requests_answer(&session, &request);
	requests_remove_session(&session);
	requests_finish(&requests);
	event_base_free(loop);
	config_destroy(config);
	return result;
}

Test(requests, does_not_rely_on_a_worker_to_check_rights)
{
	Acu__LeaseRequest lease = ACU__LEASE_REQUEST__INIT;
	Acu__ServiceRequest begin = MESSAGE_WITH(ACU__SERVICE_REQUEST, BEGIN, begin, "app");
	const Acu__SupervisorRequest requests[] = {
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, ACQUIRE, acquire, &lease),
		MESSAGE_WITH(ACU__SUPERVISOR_REQUEST, SERVICE, service, &begin),
	};

	lease.device_uuid = "no such device";
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		cr_assert_eq(result_of(1, requests[i]), 0);
		cr_assert_eq(result_of(2, requests[i]), -EPERM);
	}
}
