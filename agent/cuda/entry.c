/* The entry point that the CUDA driver calls, and the callbacks that CUPTI calls from then on. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "agent/base/threads.h"
#include "agent/base/ticker.h"
#include "agent/cuda/driver/calls.h"
#include "agent/cuda/intercept/detach.h"
#include "agent/cuda/intercept/profiler.h"
#include "agent/cuda/intercept/second_profiler.h"
#include "agent/cuda/intercept/tracer.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/cuda/program/modules.h"
#include "agent/cuda/replay/range.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "agent/session/filter.h"
#include "agent/session/session.h"

int InitializeInjection(void);

static CUpti_SubscriberHandle subscriber;
static struct ticker ticker;

struct thread_state {
	/* Driver calls in progress. Ours, and CUPTI's, are nested in the target's. */
	unsigned call_depth;
	bool is_in_agent;
	struct pending_call pending;
};

/* A forked child cannot use its parent's contexts, and our locks may be held there for good. */
static bool is_forked_child;

static atomic_bool is_exiting;

/* Inlined, every use of the address would be another call into the loader. */
__attribute__((noinline)) static struct thread_state *this_thread(void)
{
	static _Thread_local struct thread_state state;

	return &state;
}

static void on_fork(void)
{
	is_forked_child = true;
}

static void on_exit_of_process(void)
{
	struct thread_state *thread = this_thread();

	is_exiting = true;
	/* A signal handler may call exit() from inside a driver call, which holds the gate. */
	if (is_forked_child || thread->is_in_agent || thread->call_depth)
		return;
	thread->is_in_agent = true;
	(settings->trace_kinds ? tracer_finish : intercept_finish)();
	thread->is_in_agent = false;
}

static bool on_tick(bool is_asked)
{
	this_thread()->is_in_agent = true;
	if (settings->trace_kinds ? tracer_tick(is_asked) : intercept_tick())
		return true;

	/* From here on, the target runs as it would without us. */
	if (is_exiting)
		return false;
	if (retirement_is_wanted())
		rival_stop_watching();
	else
		calls_unsubscribe(subscriber);
	return false;
}

static void on_range_change(void)
{
	struct thread_state *thread = this_thread();
	int saved_errno = errno;

	if (is_forked_child || thread->is_in_agent || thread->call_depth)
		return;
	thread->is_in_agent = true;
	intercept_range_change();
	thread->is_in_agent = false;
	errno = saved_errno;
}

static void on_driver_call(struct thread_state *thread, CUpti_CallbackId id,
			   const CUpti_CallbackData *call)
{
	if (settings->trace_kinds) {
		tracer_on_call(id, call);
	} else if (call->callbackSite == CUPTI_API_ENTER) {
		if (!thread->call_depth++)
			intercept_enter(id, call, &thread->pending);
	} else if (thread->call_depth && !--thread->call_depth) {
		intercept_exit(id, call, &thread->pending);
	}
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
	if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED)
		modules_on_load(resource->resourceDescriptor);
	else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
		modules_on_unload(resource->resourceDescriptor);
}

static void on_context(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
	bool is_created = id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED;

	if (!is_created && id != CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING)
		return;
	if (settings->trace_kinds) {
		tracer_on_context(resource->context, is_created);
		exit_handler_renew();
	} else {
		(is_created ? intercept_context_created
			    : intercept_context_ending)(resource->context);
	}
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
				 const void *data)
{
	struct thread_state *thread = this_thread();
	int saved_errno = errno;
	(void)unused;

	if (is_forked_child)
		return;
	/* Our own calls load modules too. */
	if (domain == CUPTI_CB_DOMAIN_RESOURCE)
		on_resource(id, data);
	if (!thread->is_in_agent) {
		thread->is_in_agent = true;
		if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
			on_driver_call(thread, id, data);
		else if (domain == CUPTI_CB_DOMAIN_RESOURCE)
			on_context(id, data);
		thread->is_in_agent = false;
	}
	errno = saved_errno;
}

static void watch_resources(bool has_opaque_modules)
{
	const CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_RESOURCE;

	api.cuptiEnableCallback(1, subscriber, domain, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
	api.cuptiEnableCallback(1, subscriber, domain,
				CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
	if (has_opaque_modules || api_why_no_replay() || settings->trace_kinds)
		return;
	api.cuptiEnableCallback(1, subscriber, domain, CUPTI_CBID_RESOURCE_MODULE_LOADED);
	api.cuptiEnableCallback(1, subscriber, domain, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
}

static void begin(void)
{
	static const Acu__Welcome *welcome;

	welcome = link_greet("cuda");
	if (!welcome || (!welcome->settings->trace_kinds && !filter_join(welcome)) ||
	    !api_load(welcome))
		return;

	struct thread_name own = threads_claim_new();
	CUptiResult result = api.cuptiSubscribe(&subscriber, on_callback, NULL);
	threads_stop_claiming(own);
	if (result || !calls_subscribe(subscriber)) {
		link_note_unprofiled(
			"CUPTI takes no callbacks (%s). Another profiler may be loaded "
			"in it",
			api_result_name(result));
		return;
	}
	if (settings->trace_kinds && !tracer_start()) {
		calls_unsubscribe(subscriber);
		return;
	}
	if (settings->trace_kinds)
		tracer_follow_work(subscriber);
	watch_resources(welcome->has_opaque_modules);
	if (!settings->trace_kinds && span_is_the_unit() && settings->filter->n_includes)
		ranges_watch(on_range_change);
	rival_watch();
	pthread_atfork(NULL, NULL, on_fork);
	exit_handler_install(on_exit_of_process);
	if (settings->trace_kinds)
		tracer_start_ticker(on_tick);
	else
		ticker_start(&ticker, TICK_NS, on_tick);
}

static void add_runtime(void)
{
	static const struct runtime runtime = { begin, NULL };

	session_add_runtime(&runtime);
}

int InitializeInjection(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, add_runtime);
	errno = saved_errno;
	/* Anything else could fail the target's cuInit(). */
	return 1;
}
