#include "daemon/root/sampler/sampler.h"

#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/channel.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/library.h"
#include "proto/support/spawn.h"
#include "sampling.pb-c.h"

#define DRAIN_INTERVAL_US 20000
/* With room for launches that the driver refuses. */
#define PASS_LAUNCHES_MAX (2 * REPLAY_WINDOW_MAX)
#define TOTALS_DRAIN_SECONDS 2
/* Stopping drops the open sample, and chips without a timer take longer over each. */
#define CLOSING_SAMPLES 16L

/* Whoever owns acud's own file can run code in it anyway. */
static uid_t installer;
/* The file or folder for which a library was last turned down, or NULL. */
static char *offender;

enum stage {
	BETWEEN_PASSES,
	BETWEEN_LAUNCHES,
	IN_LAUNCH,
	BEFORE_TOTALS,
	IN_TOTALS,
	IN_BURST,
	AFTER_BURST,
};

struct sampler {
	struct event_base *loop;
	struct channel *supervisor;
	struct event *drain_timer;
	struct sampler_source source;
	enum stage stage;
	/* Spoils the rest of the pass. */
	GError *failure;
	size_t counter_count;
	unsigned launch_count;
	/* Of double. */
	GArray *values;
	/* Of int64_t. */
	GArray *times;
	int64_t burst_end_ns;
	/* The longest that a reading waits for that. */
	int64_t burst_wait_ns;
};

static bool is_safe(const struct stat *status)
{
	bool is_open =
		(status->st_mode & S_IWOTH) || ((status->st_mode & S_IWGRP) && status->st_gid);
	bool is_sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);

	return (!status->st_uid || status->st_uid == installer) &&
	       (!is_open || is_sticky || S_ISLNK(status->st_mode));
}

static bool is_safe_all_the_way(const char *path)
{
	g_autofree char *part = g_strdup(path);
	struct stat status;

	for (char *end = strchr(part, '\0'); end && end != part; end = strrchr(part, '/')) {
		*end = '\0';
		if (lstat(part, &status) || !is_safe(&status)) {
			g_free(offender);
			offender = g_steal_pointer(&part);
			return false;
		}
	}
	return true;
}

/* A bare name goes through the loader's search path, which is the administrator's. */
static bool may_open(const char *path)
{
	if (!strchr(path, '/'))
		return true;

	g_autofree char *real = realpath(path, NULL);
	return real && is_safe_all_the_way(path) && is_safe_all_the_way(real);
}

/* In a process of root's, library_open() then fails for a file that someone else can replace. */
static void refuse_unsafe_libraries(void)
{
	struct stat program;

	if (geteuid())
		return;
	if (!stat("/proc/self/exe", &program))
		installer = program.st_uid;
	library_may_open = may_open;
}

static void open_device(struct sampler_source *source, const char *uuid)
{
	for (const struct backend *const *backend = backends; *backend && !source->device;
	     backend++) {
		struct backend_setup setup;

		if (!(*backend)->sampling)
			continue;
		g_clear_error(&source->why_no_device);
		source->operations = (*backend)->sampling;
		if (backend_probe(*backend, &setup, &source->why_no_device) == BACKEND_USABLE)
			source->device = source->operations->open_device(
				&setup, uuid, &source->chip, &source->why_no_device);
	}
	if (!source->device && offender) {
		g_clear_error(&source->why_no_device);
		failure_set(&source->why_no_device,
			    "acud loads no library from %s, which others than root can change",
			    offender);
	} else if (!source->device && !source->why_no_device) {
		failure_set(&source->why_no_device, "this acud was built without them");
	}
}

static void enter(struct sampler *sampler, enum stage stage)
{
	sampler->stage = stage;
	if (stage == IN_LAUNCH || (stage == BETWEEN_LAUNCHES && sampler->launch_count))
		event_add(sampler->drain_timer, &(struct timeval){ .tv_usec = DRAIN_INTERVAL_US });
	else if (stage == IN_TOTALS)
		event_add(sampler->drain_timer,
			  &(struct timeval){ .tv_sec = TOTALS_DRAIN_SECONDS });
	else
		event_del(sampler->drain_timer);
}

static void stop_burst(struct sampler *sampler)
{
	bool is_stopped =
		sampler->source.operations->stop_burst(sampler->source.device, &sampler->failure);

	enter(sampler, is_stopped ? AFTER_BURST : BETWEEN_PASSES);
}

static bool drain(struct sampler *sampler)
{
	const struct sampler_source *source = &sampler->source;

	if (sampler->stage == IN_TOTALS)
		return source->operations->drain_totals(source->device, &sampler->failure);
	if (sampler->stage == IN_LAUNCH)
		return source->operations->drain_launch(source->device, sampler->values,
							&sampler->failure);
	event_del(sampler->drain_timer);
	return source->operations->pause(source->device, sampler->values, &sampler->failure);
}

static void on_drain_timer(int fd, short events, void *data)
{
	struct sampler *sampler = data;
	Acu__SamplingAnswer alarm = ACU__SAMPLING_ANSWER__INIT;
	(void)fd, (void)events;

	if (sampler->stage == IN_BURST) {
		stop_burst(sampler);
		return;
	}
	if (drain(sampler))
		return;
	/* The next reading may be an hour away. */
	alarm.is_alarm = true;
	if (sampler->stage == IN_TOTALS)
		channel_send(sampler->supervisor, &alarm.base);
	enter(sampler, BETWEEN_PASSES);
}

static void forget_pass(struct sampler *sampler)
{
	g_clear_error(&sampler->failure);
	g_array_set_size(sampler->values, 0);
	sampler->launch_count = 0;
	enter(sampler, BETWEEN_PASSES);
}

static void begin_pass(struct sampler *sampler, const Acu__SamplingRequest *request)
{
	const struct sampling_operations *operations = sampler->source.operations;
	bool is_for_totals = request->action == ACU__SAMPLING_ACTION__PLAN_TOTALS;

	forget_pass(sampler);
	sampler->counter_count = request->n_counters;
	if (!request->n_counters || request->n_counters > SAMPLING_PASS_MAX_COUNTERS)
		failure_set(&sampler->failure, "a pass holds from 1 to %d counters",
			    SAMPLING_PASS_MAX_COUNTERS);
	else if ((is_for_totals ? operations->plan_totals : operations->program)(
			 sampler->source.device, (const char *const *)request->counters,
			 request->n_counters, &sampler->failure))
		enter(sampler, is_for_totals ? BEFORE_TOTALS : BETWEEN_LAUNCHES);
}

/* False if the pass is spoilt, by this step or an earlier one. */
static bool advance(struct sampler *sampler, enum stage from, enum stage to)
{
	if (!sampler->failure && sampler->stage != from)
		failure_set(&sampler->failure, "the steps of a pass came out of order");
	enter(sampler, sampler->failure ? BETWEEN_PASSES : to);
	return !sampler->failure;
}

static void begin_launch(struct sampler *sampler, const Acu__SamplingRequest *request)
{
	if (!advance(sampler, BETWEEN_LAUNCHES, IN_LAUNCH))
		return;
	if (++sampler->launch_count > PASS_LAUNCHES_MAX)
		failure_set(&sampler->failure, "a pass holds at most %d launches",
			    PASS_LAUNCHES_MAX);
	if (sampler->failure || !sampler->source.operations->begin_launch(
					sampler->source.device, request->has_only_idled,
					sampler->values, &sampler->failure)) {
		enter(sampler, BETWEEN_PASSES);
		return;
	}
	/* That may have taken longer than the timer does. */
	event_base_update_cache_time(sampler->loop);
	enter(sampler, IN_LAUNCH);
}

static void end_launch(struct sampler *sampler, const Acu__SamplingRequest *request)
{
	if (advance(sampler, IN_LAUNCH, BETWEEN_LAUNCHES))
		sampler->source.operations->end_launch(
			sampler->source.device, request->action == ACU__SAMPLING_ACTION__END_LAUNCH,
			request->is_kernel);
}

static void end_pass(struct sampler *sampler, Acu__SamplingAnswer *answer)
{
	if (!advance(sampler, BETWEEN_LAUNCHES, BETWEEN_PASSES) ||
	    !sampler->source.operations->pause(sampler->source.device, sampler->values,
					       &sampler->failure))
		return;
	answer->n_values = sampler->values->len;
	answer->values = (void *)sampler->values->data;
}

static void start_totals(struct sampler *sampler)
{
	if (advance(sampler, BEFORE_TOTALS, IN_TOTALS) &&
	    !sampler->source.operations->start_totals(sampler->source.device, &sampler->failure))
		enter(sampler, BETWEEN_PASSES);
}

static void read_totals(struct sampler *sampler, Acu__SamplingAnswer *answer)
{
	if (!advance(sampler, IN_TOTALS, IN_TOTALS))
		return;
	g_array_set_size(sampler->values, sampler->counter_count);
	answer->values = (void *)sampler->values->data;
	if (!sampler->source.operations->read_totals(sampler->source.device, answer->values,
						     &answer->seconds, &sampler->failure))
		enter(sampler, BETWEEN_PASSES);
	else if (answer->seconds > 0)
		answer->n_values = sampler->values->len;
}

static bool is_sound(const Acu__SamplingRequest *request)
{
	const Acu__BurstShape *shape = request->burst;

	return shape && shape->interval_ns >= LIVE_INTERVAL_MIN_NS &&
	       shape->interval_ns <= LIVE_INTERVAL_MAX_NS && shape->sample_count && shape->counts &&
	       shape->counts <= request->n_counters &&
	       request->n_counters <= SAMPLING_PASS_MAX_COUNTERS;
}

/* The timer ends it, as the hardware's buffer must not depend on a worker's punctuality. */
static void start_burst(struct sampler *sampler, const Acu__SamplingRequest *request)
{
	int64_t length_ns;

	forget_pass(sampler);
	if (!is_sound(request)) {
		failure_set(&sampler->failure, "the shape of a burst is out of bounds");
	} else if (sampler->source.operations->start_burst(
			   sampler->source.device, (const char *const *)request->counters,
			   request->n_counters, request->burst, &length_ns, &sampler->failure)) {
		sampler->stage = IN_BURST;
		sampler->burst_end_ns = clock_now_ns() + length_ns;
		sampler->burst_wait_ns = request->burst->ends_when_read
						 ? CLOSING_SAMPLES * request->burst->interval_ns
						 : length_ns;
		event_base_update_cache_time(sampler->loop);
		event_add(sampler->drain_timer,
			  &(struct timeval){ length_ns / NS_PER_SECOND,
					     length_ns % NS_PER_SECOND / NS_PER_US });
	}
}

static void read_burst(struct sampler *sampler, Acu__SamplingAnswer *answer)
{
	if (sampler->stage == IN_BURST) {
		clock_sleep_ns(
			CLAMP(sampler->burst_end_ns - clock_now_ns(), 0, sampler->burst_wait_ns));
		stop_burst(sampler);
	}
	g_array_set_size(sampler->times, 0);
	if (!advance(sampler, AFTER_BURST, BETWEEN_PASSES) ||
	    !sampler->source.operations->read_burst(sampler->source.device, sampler->times,
						    sampler->values, &sampler->failure))
		return;
	answer->n_times = sampler->times->len;
	answer->times = (void *)sampler->times->data;
	answer->n_values = sampler->values->len;
	answer->values = (void *)sampler->values->data;
}

static void take_step(struct sampler *sampler, const Acu__SamplingRequest *request,
		      Acu__SamplingAnswer *answer)
{
	switch (request->action) {
	case ACU__SAMPLING_ACTION__INSPECT:
		answer->chip = (char *)sampler->source.chip;
		return;
	case ACU__SAMPLING_ACTION__START_BURST:
		start_burst(sampler, request);
		break;
	case ACU__SAMPLING_ACTION__READ_BURST:
		read_burst(sampler, answer);
		break;
	case ACU__SAMPLING_ACTION__START_TOTALS:
		start_totals(sampler);
		break;
	case ACU__SAMPLING_ACTION__READ_TOTALS:
		read_totals(sampler, answer);
		break;
	case ACU__SAMPLING_ACTION__PLAN_TOTALS:
		answer->chip = (char *)sampler->source.chip;
		/* fall through */
	case ACU__SAMPLING_ACTION__BEGIN_PASS:
		begin_pass(sampler, request);
		break;
	case ACU__SAMPLING_ACTION__BEGIN_LAUNCH:
		begin_launch(sampler, request);
		break;
	case ACU__SAMPLING_ACTION__END_LAUNCH:
	case ACU__SAMPLING_ACTION__DROP_LAUNCH:
		end_launch(sampler, request);
		break;
	case ACU__SAMPLING_ACTION__END_PASS:
		end_pass(sampler, answer);
		break;
	default:
		forget_pass(sampler);
		sampler->source.operations->free_counters(sampler->source.device);
	}
	if (sampler->failure)
		answer->refusal = sampler->failure->message;
}

static int on_request(void *owner, void *message)
{
	struct sampler *sampler = owner;
	Acu__SamplingAnswer answer = ACU__SAMPLING_ANSWER__INIT;

	if (sampler->source.device)
		take_step(sampler, message, &answer);
	else
		answer.refusal = sampler->source.why_no_device->message;
	return channel_send(sampler->supervisor, &answer.base);
}

static void on_end(void *owner, int error)
{
	(void)error;
	event_base_loopbreak(((struct sampler *)owner)->loop);
}

struct sampler *sampler_create(struct event_base *loop, int fd, struct sampler_source source)
{
	static const struct channel_handlers handlers = { &acu__sampling_request__descriptor,
							  on_request, on_end };
	struct sampler *sampler = g_new(struct sampler, 1);

	*sampler = (struct sampler){
		.loop = loop,
		.supervisor = channel_create(loop, fd, &handlers, sampler),
		.drain_timer = event_new(loop, -1, EV_PERSIST, on_drain_timer, sampler),
		.source = source,
		.values = g_array_new(false, false, sizeof(double)),
		.times = g_array_new(false, false, sizeof(int64_t)),
	};
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	if (sampler->source.device)
		sampler->source.operations->close_device(sampler->source.device);
	channel_destroy(sampler->supervisor);
	event_free(sampler->drain_timer);
	g_array_unref(sampler->values);
	g_array_unref(sampler->times);
	g_clear_error(&sampler->source.why_no_device);
	g_clear_error(&sampler->failure);
	g_free(sampler);
}

int sampler_run(const char *uuid)
{
	struct event_base *loop = event_base_new();
	struct sampler_source source = { 0 };

	/* Vendor code that hangs must not keep the counters beyond acud's life. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "acud-sampler");
	refuse_unsafe_libraries();
	open_device(&source, uuid);

	struct sampler *sampler = sampler_create(loop, PARENT_FD, source);
	event_base_dispatch(loop);
	sampler_destroy(sampler);
	event_base_free(loop);
	return EXIT_SUCCESS;
}
