#include "daemon/watch/watch.h"

struct watch *watch_create(struct event_base *loop)
{
	(void)loop;
	return NULL;
}

void watch_destroy(struct watch *watch)
{
	(void)watch;
}

const char *watch_method(const struct watch *watch)
{
	(void)watch;
	return "not built yet";
}

void watch_add_session(struct watch *watch, const struct caller *caller)
{
	(void)watch, (void)caller;
}

void watch_remove_session(struct watch *watch, const struct caller *caller)
{
	(void)watch, (void)caller;
}

int watch_on_request(struct watch *watch, const struct caller *caller,
		     const Acu__WatchRequest *request)
{
	(void)watch, (void)caller, (void)request;
	return 0;
}

void watch_on_lease(struct watch *watch, const struct caller *caller, const char *uuid,
		    bool is_held)
{
	(void)watch, (void)caller, (void)uuid, (void)is_held;
}

const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid)
{
	(void)watch, (void)caller, (void)uuid;
	return "not built yet";
}

struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid)
{
	(void)watch, (void)caller, (void)uuid;
	return NULL;
}

void guard_destroy(struct guard *guard)
{
	(void)guard;
}

const char *guard_objection(struct guard *guard)
{
	(void)guard;
	return "not built yet";
}
