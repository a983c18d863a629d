/* The entry point that the CUDA driver calls, sessions' beginnings, and the callbacks of CUPTI. */
#include "agent/cuda/entry.h"

#include <dlfcn.h>
#include <errno.h>

#include "agent/base/exit.h"
#include "agent/base/threads.h"
#include "agent/cuda/intercept/dispatch.h"
#include "agent/cuda/intercept/second_profiler.h"
#include "agent/cuda/program/work_callers.h"
#include "agent/cuda/replay/launch_info.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "agent/session/attachment.h"
#include "agent/session/filter.h"
#include "agent/session/session.h"
#include "proto/replay_mode.h"

#define DRIVER_LIBRARY "libcuda.so.1"

#define CAPTURE_PATIENCE_NS (10 * NS_PER_SECOND)

int InitializeInjection(void);
void acu_attach_listen(void);

struct thread_state {
	/* Driver calls in progress. Ours, and CUPTI's, are nested in the program's. */
	unsigned call_depth;
	bool is_in_agent;
	struct call call;
};

static struct cuda_process process;

/* A forked child cannot use its parent's contexts, and our locks may be held there for good. */
static bool is_forked_child;

/* See cuda_expect_blocks(). NULL once it is too late for it. */
static char *const *borrowed_command;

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
	attachment_stop_for_exit();

	struct thread_state *thread = this_thread();
	enum session_kind kind = process.session.kind;

	/* A signal handler may call exit() from inside a driver call, which holds the call lock. */
	if (is_forked_child || thread->is_in_agent || (thread->call_depth && kind != TRACE_SESSION))
		return;
	thread->is_in_agent = true;
	exit_begin();
	if (kind == TRACE_SESSION) {
		tracer_on_process_exit(&process.session.tracer);
	} else {
		if (kind == PROFILE_SESSION && !process.program.is_exiting &&
		    process.subscription != HAS_LEFT)
			second_profiler_warn();
		dispatch_process_exit(&process);
	}
	thread->is_in_agent = false;
}

static bool on_tick(bool is_asked)
{
	this_thread()->is_in_agent = true;
	return dispatch_tick(&process, is_asked);
}

static bool on_watchdog_tick(bool is_asked)
{
	(void)is_asked;
	watchdog_tick(&process.session.profiler.measurement.watchdog);
	return process.subscription != HAS_LEFT;
}

static void on_annotation(void)
{
	struct thread_state *thread = this_thread();
	int saved_errno = errno;

	if (is_forked_child || thread->is_in_agent || thread->call_depth)
		return;
	thread->is_in_agent = true;
	dispatch_annotation(&process);
	thread->is_in_agent = false;
	errno = saved_errno;
}

/*
 * A trace's end must wait for contexts that are older than the callbacks, and a later replay must
 * know the globals of every kernel that has run.
 */
static void follow_traced_work(const struct call *call)
{
	struct program *program = &process.program;
	struct launch_info info;

	call_lock_take(&program->lock);
	if (call->data->context)
		context_find(program, call->data->context);
	if (call_launches(call_kind_of(call)) && launch_info_read(&info, program, call))
		launch_info_notice(&info);
	call_lock_release(&program->lock);
}

/* The driver shows no code for a launch that it refuses. */
static void follow_failed_launch(void)
{
	call_lock_take(&process.program.lock);
	kernel_forget_launches(&process.program);
	call_lock_release(&process.program.lock);
}

/* Follows the depth of calls. Only the entry and exit of an outermost one are handled. */
static bool is_handled(struct thread_state *thread, const struct call_type *type, bool is_entry)
{
	bool is_for_work = call_is_for_work(type);

	if (!thread->call_depth) {
		thread->call_depth =
			is_entry && (!is_for_work || call_table_open_work(&process.calls));
		return thread->call_depth;
	}
	/* Only an outer call of the same group keeps such a call from being muted halfway. */
	if (is_for_work && !call_is_for_work(thread->call.type))
		return false;
	thread->call_depth += is_entry ? 1 : -1;
	if (!thread->call_depth && call_is_for_work(thread->call.type))
		call_table_close_work(&process.calls);
	return !thread->call_depth;
}

static void on_driver_call(struct thread_state *thread, CUpti_CallbackId id,
			   const CUpti_CallbackData *data)
{
	const struct call_type *type = call_table_find(&process.calls, id);
	bool is_entry = data->callbackSite == CUPTI_API_ENTER;

	if (!is_handled(thread, type, is_entry))
		return;
	thread->call.type = type;
	thread->call.data = data;
	if (is_entry && process.expects_blocks && process.session.kind == TRACE_SESSION &&
	    thread->call.type->gives_work)
		follow_traced_work(&thread->call);
	work_callers_follow_call(thread->call.type, data, process.session.kind == TRACE_SESSION);

	bool hid_code = !is_entry && process.expects_blocks && process.needs_launched_modules &&
			call_launches(call_kind_of(&thread->call)) && call_result(&thread->call);
	(is_entry ? dispatch_enter : dispatch_exit)(&process, &thread->call);
	if (hid_code)
		follow_failed_launch();
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
				 const void *data)
{
	struct thread_state *thread = this_thread();
	const CUpti_ResourceData *resource = data;
	bool is_resource = domain == CUPTI_CB_DOMAIN_RESOURCE;
	int saved_errno = errno;
	(void)unused;

	if (is_forked_child)
		return;
	/* Our own calls load modules and clone graphs too. */
	if (is_resource && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
		modules_on_load(&process.program.modules, resource->resourceDescriptor);
		/* That may have loaded the driver's compiler, which a replay at the exit needs. */
		if (process.session.kind == PROFILE_SESSION)
			program_renew_exit_handler(&process.program);
	} else if (is_resource && id == CUPTI_CBID_RESOURCE_MODULE_PROFILED) {
		launched_modules_add(&process.program.launched_modules,
				     resource->resourceDescriptor);
	} else if (is_resource && id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
		modules_on_unload(&process.program.modules, resource->resourceDescriptor);
	} else if (is_resource && (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED ||
				   id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)) {
		work_callers_follow_node(resource->resourceDescriptor,
					 id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
	} else if (!thread->is_in_agent) {
		thread->is_in_agent = true;
		if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
			on_driver_call(thread, id, data);
		else if (is_resource && (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ||
					 id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING))
			dispatch_context(&process, resource->context,
					 id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
		thread->is_in_agent = false;
	}
	errno = saved_errno;
}

static CUptiResult subscribe(void)
{
	CUpti_SubscriberHandle subscriber;
	struct thread_name own = threads_claim_new();
	CUptiResult result = api.cuptiSubscribe(&subscriber, on_callback, NULL);

	threads_stop_claiming(own);
	if (result)
		return result;
	call_table_init(&process.calls, subscriber);
	process.subscription = SUBSCRIBED;
	return CUPTI_SUCCESS;
}

static void watch_resource(CUpti_CallbackId id)
{
	api.cuptiEnableCallback(1, process.calls.subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
}

static void watch_callers(const Acu__Welcome *welcome)
{
	if (welcome->settings->trace_kinds)
		call_table_switch(&process.calls, CALLS_THAT_GIVE_WORK, true);
	/* A profile of whole graphs has no use for their nodes. */
	else if (welcome->settings->graph_profiling != ACU__SETTINGS__GRAPH_PROFILING__NODE)
		return;
	if (api.cuptiGetGraphNodeId && !welcome->has_opaque_modules) {
		watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
		watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
	}
}

/* A profile's callbacks stay on for later sessions, so that no call loses its exit. */
static bool enable_callbacks(const Acu__Welcome *welcome)
{
	const Acu__Settings *settings = welcome->settings;
	bool only_traces = settings->trace_kinds && !process.expects_blocks;
	enum call_group group = only_traces ? CALLS_FOR_TRACES : CALLS_FOR_PROFILES;
	CUptiResult result = process.subscription == NOT_SUBSCRIBED ? subscribe() : CUPTI_SUCCESS;

	if (process.subscription == LEAVING || process.subscription == HAS_LEFT) {
		link_note_unprofiled("CUPTI has left it, at the end of an earlier session");
		return false;
	}
	if (result || !call_table_switch(&process.calls, group, true).switched ||
	    (process.late_start.has_older_contexts &&
	     !call_table_switch(&process.calls, CALLS_FOR_WORK, true).switched)) {
		link_note_unprofiled(
			"CUPTI takes no callbacks (%s). Another profiler may be loaded in it",
			api_result_name(result));
		return false;
	}
	if (settings->track_callers)
		watch_callers(welcome);
	watch_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
	watch_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
	if (!welcome->has_opaque_modules && api_can_replay() && !only_traces) {
		watch_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED);
		watch_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
		process.needs_launched_modules = process.program.has_missed_modules;
	} else {
		process.program.has_missed_modules = true;
	}
	return true;
}

/* Needs the call lock, and releases it meanwhile. */
static bool start_trace(const Acu__Settings *settings)
{
	struct cuda_session *session = &process.session;
	struct program *program = &process.program;

	/* A plain trace does not notice allocations, or the kernels that run. */
	if (!process.expects_blocks)
		memory_forbid_replay(&program->memory, REASON_UNTRACKED_MEMORY);
	session->is_starting = true;
	call_lock_release(&program->lock);

	bool has_started = tracer_start(
		&session->tracer, program, settings, &process.calls, &session->ticker,
		settings->track_callers || process.expects_blocks || attachment_is_active());
	call_lock_take(&program->lock);
	session->is_starting = false;
	return has_started;
}

static enum session_kind open_session(const Acu__Welcome *welcome)
{
	if (welcome->settings->trace_kinds && !start_trace(welcome->settings))
		return NO_SESSION;
	process.program.settings = welcome->settings;
	if (welcome->settings->trace_kinds)
		return TRACE_SESSION;
	profiler_init(&process.session.profiler, &process.program, welcome->binary_folder);
	return PROFILE_SESSION;
}

static void warn_of_late_start(const Acu__Settings *settings)
{
	if (process.program.memory.why_no_replay == REASON_LATE_START && !settings->trace_kinds &&
	    settings->counter_access != ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		link_note(
			"CUDA started before acu could follow its memory, so nothing is replayed. "
			"Metrics of several passes come from the program's own repeats. For "
			"replay, import acu before the first use of CUDA.");
}

static bool subscribe_late(const Acu__Welcome *welcome)
{
	struct program *program = &process.program;

	if (!api_can_replay()) {
		link_note_unprofiled("attaching needs CUPTI 12.6, and %s", api.why_no_replay);
		return false;
	}
	call_lock_take(&program->lock);
	late_start_begin(&process.late_start, program);
	process.late_start.has_older_contexts = !process.expects_blocks;
	call_lock_release(&program->lock);

	bool is_enabled = enable_callbacks(welcome);
	program_renew_exit_handler(program);
	return is_enabled;
}

static void begin(void)
{
	struct cuda_session *session = &process.session;
	const Acu__Welcome *welcome = is_forked_child ? NULL : link_greet("cuda");
	bool is_attached = attachment_is_active();

	if (!welcome ||
	    (!welcome->settings->trace_kinds && (is_attached || !filter_join(welcome))) ||
	    !api_load(welcome) ||
	    !(is_attached && process.subscription == NOT_SUBSCRIBED ? subscribe_late(welcome)
								    : enable_callbacks(welcome)))
		return;
	call_lock_take(&process.program.lock);
	process.late_start.has_older_contexts &= !process.expects_blocks;
	if (!is_attached || late_start_settle(&process.late_start, &process.program))
		session->kind = open_session(welcome);
	dispatch_watch_launched_modules(&process, session->kind != NO_SESSION);
	call_lock_release(&process.program.lock);
	if (session->kind == NO_SESSION)
		return;
	second_profiler_warn();
	warn_of_late_start(welcome->settings);
	program_renew_exit_handler(&process.program);
	ticker_start(&session->ticker, session->kind == TRACE_SESSION ? TRACER_TICK_NS : TICK_NS,
		     on_tick);
	if (session->kind == TRACE_SESSION) {
		if (is_attached && welcome->settings->live_interval_ns)
			tracer_await_sampler(&session->tracer);
		if (welcome->settings->filter->n_includes || welcome->settings->filter->n_excludes)
			ranges_watch(on_annotation);
		return;
	}
	ticker_start(&session->watchdog_ticker, TICK_NS, on_watchdog_tick);
	if (replay_mode_measures_ranges(welcome->settings->replay_mode) &&
	    welcome->settings->filter->n_includes)
		ranges_watch(on_annotation);
}

/* CUPTI stays, since its leaving crashes a program that goes on with graphs. */
static void end_attachment(void)
{
	/* While the session lasts, the program's launches do not wait for the call lock. */
	if (process.session.kind == TRACE_SESSION) {
		ticker_stop(&process.session.ticker);
		tracer_stop(&process.session.tracer, clock_now_ns() + CAPTURE_PATIENCE_NS);
		if (!process.expects_blocks)
			call_table_mute_work(&process.calls);
	}
	dispatch_end_session(&process);
}

static void end(void)
{
	struct thread_state *thread = this_thread();

	if (is_forked_child)
		return;
	thread->is_in_agent = true;
	if (attachment_is_active())
		end_attachment();
	else
		dispatch_end_session(&process);
	thread->is_in_agent = false;
}

/* The welcome names the CUPTI that later sessions will choose too. */
static void follow_without_session(void)
{
	const Acu__Welcome *welcome = link_greet("cuda");

	if (welcome && api_load(welcome))
		enable_callbacks(welcome);
}

static void inject(void)
{
	static const struct runtime runtime = { begin, end };

	program_init(&process.program, on_exit_of_process);
	pthread_atfork(NULL, NULL, on_fork);
	session_add_runtime(&runtime);
	if (borrowed_command)
		session_borrow(borrowed_command, follow_without_session);
	/* A later session could not learn of the allocations that come before it. */
	if (process.subscription == NOT_SUBSCRIBED) {
		memory_forbid_replay(&process.program.memory, REASON_LATE_START);
		process.program.has_missed_modules = true;
	}
	if (link_is_for_dispatch_counts())
		acu_attach_listen();
}

int InitializeInjection(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, inject);
	errno = saved_errno;
	/* Anything else could fail the program's cuInit(). */
	return 1;
}

void cuda_expect_blocks(char *const *command)
{
	process.expects_blocks = true;
	borrowed_command = command;
}

static bool has_started(void)
{
	void *driver = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
	CUresult (*count_devices)(int *) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
	/* It fails until cuInit() has been called, and in a child that was forked after that. */
	bool is_answered = count_devices && !count_devices(&(int){ 0 });

	if (driver)
		dlclose(driver);
	return is_answered && !is_forked_child;
}

void cuda_inject_if_started(void)
{
	if (has_started()) {
		borrowed_command = NULL;
		InitializeInjection();
	}
}

void acu_attach_listen(void)
{
	static const struct attachable runtime = { has_started, cuda_inject_if_started };

	atexit(attachment_stop_for_exit);
	attachment_listen(&runtime);
}
