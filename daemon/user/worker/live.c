#include "daemon/user/worker/live.h"

#include "daemon/user/devices/live_counters.h"
#include "daemon/user/live/join.h"
#include "daemon/user/worker/peer_lease.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/trace_kind.h"

#define POLL_US 2000
/* Enough to have the counters programmed before the work that is to be measured. */
#define PRIMING_SAMPLES 16
/* Decoding takes a core. After this long at it, each burst is followed by a pause. */
#define EAGER_NS (10 * NS_PER_SECOND)
#define PAUSE_FACTOR 3
#define RETRY_NS NS_PER_SECOND
/* Handing the counters over takes about a second. */
#define TURN_NS (3 * NS_PER_SECOND)
#define IDLE_LEASE_NS (30 * NS_PER_SECOND)

enum step {
	NO_STEP,
	STARTING,
	READING,
};

struct live_device {
	const struct device *device;
	struct join *join;
	struct peer_lease lease;
	enum step step;
	/* There has been a launch since the last burst began, or that ended with the GPU at work.
	 */
	bool has_work;
	bool is_primed;
	bool is_priming;
	bool has_ever_started;
	/* Then a turn is of no use to it, as when another user is on the device. */
	bool was_refused;
	int64_t granted_ns;
	int64_t started_ns;
	int64_t next_ns;
	int64_t spent_ns;
	/* By slot. */
	bool has_process[SESSION_MEMORY_PROCESSES];
};

struct live {
	struct session *session;
	/* Of struct live_device. */
	GPtrArray *devices;
	struct event *poll;
	bool is_stopped;
};

/* NULL under a low limit on the size of files. Bursts then follow each other regardless. */
static struct live_flags *flags_of(const struct live *live)
{
	const struct filter_stats *stats = &live->session->filter_stats;

	return stats->has_launch_buffers ? &stats->memory->live : NULL;
}

static void answer_agents(const struct live *live)
{
	if (flags_of(live))
		flags_of(live)->is_answered = true;
}

static void ask(const struct live *live, struct live_device *own, enum step step)
{
	const struct live_columns *columns = live_counters_columns(own->device->counters);
	Acu__SamplingRequest request = ACU__SAMPLING_REQUEST__INIT;
	Acu__BurstShape shape = ACU__BURST_SHAPE__INIT;

	request.ticket = own->lease.ticket;
	request.device_uuid = own->device->report->uuid;
	request.action = ACU__SAMPLING_ACTION__READ_BURST;
	if (step == STARTING) {
		shape.interval_ns = live->session->request->settings->live_interval_ns;
		shape.sample_count = own->is_priming ? PRIMING_SAMPLES : BURST_SAMPLES_MAX;
		shape.counts = columns->counts;
		request.action = ACU__SAMPLING_ACTION__START_BURST;
		request.burst = &shape;
		request.n_counters = columns->names->len;
		request.counters = (char **)columns->names->pdata;
	}
	own->step = step;
	ASK_SUPERVISOR(live->session, SAMPLING, sampling, &request);
}

static bool must_let_go(const struct live *live, const struct live_device *own, int64_t now_ns)
{
	enum lease_phase phase = own->lease.phase;

	if (phase == LEASE_FORFEIT || live->is_stopped || live->session->is_suspended)
		return phase != NO_LEASE;
	if (phase == LEASE_WANTED)
		return !own->has_work || own->was_refused || now_ns - own->granted_ns > TURN_NS;
	return phase == LEASE_HELD &&
	       now_ns - MAX(own->started_ns, own->granted_ns) > IDLE_LEASE_NS;
}

/* Returns whether a burst is about to start. */
static bool go_on(const struct live *live, struct live_device *own)
{
	int64_t now_ns = clock_now_ns();

	if (own->step || !own->device->plan.is_live)
		return own->step == STARTING;
	if (must_let_go(live, own, now_ns))
		peer_lease_release(&own->lease, NO_LEASE);
	if ((own->is_primed && !own->has_work) || now_ns < own->next_ns || live->is_stopped ||
	    live->session->is_suspended || join_is_full(own->join) ||
	    !g_hash_table_size(live->session->peers))
		return false;
	if (own->lease.phase == NO_LEASE) {
		peer_lease_request(&own->lease, own->device->id);
	} else if (peer_lease_is_held(&own->lease)) {
		own->is_priming = !own->has_work;
		own->is_primed = true;
		own->has_work = false;
		own->started_ns = now_ns;
		ask(live, own, STARTING);
	}
	return true;
}

static void on_poll(int fd, short events, void *data)
{
	struct live *live = data;
	struct live_flags *flags = flags_of(live);
	/* An agent clears this last, so the work that it waits for is seen with it. */
	bool is_awaited = flags && !flags->is_answered;
	bool has_work = !flags || atomic_exchange(&flags->has_new_work, false), is_coming = false;
	(void)fd, (void)events;

	for (guint i = 0; i < live->devices->len; i++) {
		struct live_device *own = live->devices->pdata[i];

		own->has_work |= has_work;
		is_coming |= go_on(live, own) || (own->step == READING && own->has_work);
	}
	if (is_awaited && !is_coming)
		answer_agents(live);
}

static struct live_device *find(const struct live *live, uint64_t ticket)
{
	for (guint i = 0; live && i < live->devices->len; i++)
		if (((struct live_device *)live->devices->pdata[i])->lease.ticket == ticket)
			return live->devices->pdata[i];
	return NULL;
}

static void lose_burst(const struct live *live, struct live_device *own, const char *why)
{
	/* A program leaves the device as it ends, some time before its agent goes. */
	bool has_left = !g_hash_table_size(live->session->peers) ||
			(own->has_ever_started && g_str_has_prefix(why, WHY_NOT_ON_DEVICE));

	if (own->step == READING || !has_left)
		join_lose_burst(own->join, why);
	own->next_ns = clock_now_ns() + RETRY_NS;
	own->step = NO_STEP;
	answer_agents(live);
}

bool live_on_lease_event(struct live *live, const Acu__LeaseEvent *event)
{
	struct live_device *own = find(live, event->ticket);

	if (!own)
		return false;
	if (event->state == ACU__LEASE_EVENT__STATE__QUEUED) {
		recorder_progress(
			live->session->recorder,
			"Sampling waits for the counters, which another process is using");
		answer_agents(live);
	}
	if (!peer_lease_on_event(&own->lease, event))
		return true;
	own->granted_ns = clock_now_ns();
	if (!peer_lease_is_held(&own->lease))
		lose_burst(live, own,
			   event->state == ACU__LEASE_EVENT__STATE__DENIED
				   ? "this session may not use the device"
				   : "other processes kept the counters for too long");
	go_on(live, own);
	return true;
}

static void take_burst(const struct live *live, struct live_device *own,
		       const Acu__SamplingAnswer *answer)
{
	size_t counts = live_counters_columns(own->device->counters)->counts;
	int64_t now_ns = clock_now_ns(), taken_ns = now_ns - own->started_ns;

	if (!own->is_priming && !join_add_burst(own->join, answer)) {
		lose_burst(live, own, "the sampler's answer was malformed");
		return;
	}
	/* One call may have queued work for minutes. */
	if (!own->is_priming)
		own->has_work |= answer->values[(answer->n_times - 2) * counts] > 0;
	own->spent_ns += taken_ns;
	own->next_ns = own->spent_ns > EAGER_NS ? now_ns + PAUSE_FACTOR * taken_ns : 0;
	own->step = NO_STEP;
}

bool live_on_samples(struct live *live, const Acu__SamplingAnswer *answer)
{
	struct live_device *own = find(live, answer->ticket);

	if (!own || !own->step)
		return own != NULL;
	if (*answer->refusal || own->step == READING)
		own->was_refused = *answer->refusal;
	if (*answer->refusal && !(own->is_priming && own->step == READING)) {
		lose_burst(live, own, answer->refusal);
	} else if (own->step == STARTING) {
		own->has_ever_started = true;
		if (!own->is_priming)
			answer_agents(live);
		ask(live, own, READING);
	} else {
		take_burst(live, own, answer);
	}
	return true;
}

void live_add_device(struct live *live, const struct device *device)
{
	struct live_device *own = g_new(struct live_device, 1);

	*own = (struct live_device){ device, .join = join_create(live->session, device) };
	peer_lease_init(&own->lease, live->session, ++live->session->last_token, 0);
	g_ptr_array_add(live->devices, own);
	evtimer_add(live->poll, &(struct timeval){ .tv_usec = POLL_US });
}

/* Up to when all processes have sent their work. One by itself says if that is out of order. */
static int64_t find_collected_ns(const struct live *live, const struct live_device *own)
{
	const struct live_flags *flags = flags_of(live);
	int64_t least_ns = INT64_MAX, missing_ns = INT64_MAX;
	unsigned count = 0;

	for (size_t i = 0; flags && i < COUNT_OF(flags->collected_ns); i++) {
		int64_t own_ns = flags->collected_ns[i];
		int64_t own_missing_ns = own->has_process[i] ? flags->missing_ns[i] : 0;

		count += own_ns > 0;
		least_ns = own_ns > 0 ? MIN(least_ns, own_ns) : least_ns;
		missing_ns = own_missing_ns > 0 ? MIN(missing_ns, own_missing_ns) : missing_ns;
	}
	return count > 1 ? MIN(least_ns, missing_ns) : missing_ns;
}

void live_note_devices(struct live *live, size_t slot, const Acu__TraceBatch *batch)
{
	for (guint i = 0; i < live->devices->len; i++) {
		struct live_device *own = live->devices->pdata[i];

		for (size_t j = 0; !own->has_process[slot] && j < batch->n_sites; j++)
			own->has_process[slot] =
				batch->sites[j]->device == own->device->id &&
				(trace_kind_is_device_work(batch->sites[j]->kind) ||
				 batch->sites[j]->kind == ACU__TRACE_KIND__TRACE_CONTEXT);
	}
}

void live_forget_process(struct live *live, size_t slot)
{
	struct live_flags *flags = flags_of(live);

	if (!flags)
		return;
	flags->collected_ns[slot] = 0;

	int64_t missing_ns = atomic_exchange(&flags->missing_ns[slot], 0);
	bool is_lost = !atomic_exchange(&flags->has_all_work[slot], false) && missing_ns > 0;
	for (guint i = 0; i < live->devices->len; i++) {
		struct live_device *own = live->devices->pdata[i];

		if (is_lost && own->has_process[slot])
			join_drop_bursts_from(own->join, missing_ns);
		own->has_process[slot] = false;
	}
}

void live_add_batch(struct live *live, const Acu__TraceBatch *batch)
{
	for (guint i = 0; i < live->devices->len; i++) {
		const struct live_device *own = live->devices->pdata[i];

		join_add_batch(own->join, batch, find_collected_ns(live, own));
	}
}

bool live_stop(struct live *live)
{
	bool has_read_all = true;

	live->is_stopped = true;
	for (guint i = 0; i < live->devices->len; i++)
		has_read_all &= !((struct live_device *)live->devices->pdata[i])->step;
	return has_read_all;
}

void live_conclude(struct live *live)
{
	for (guint i = 0; i < live->devices->len; i++)
		join_conclude(((struct live_device *)live->devices->pdata[i])->join);
}

static void live_device_destroy(void *data)
{
	struct live_device *own = data;

	peer_lease_finish(&own->lease);
	join_destroy(own->join);
	g_free(own);
}

struct live *live_create(struct session *session)
{
	struct live *live = g_new(struct live, 1);

	*live = (struct live){ session, g_ptr_array_new_with_free_func(live_device_destroy),
			       .poll = event_new(session->loop, -1, EV_PERSIST, on_poll, live) };
	return live;
}

void live_destroy(struct live *live)
{
	event_free(live->poll);
	g_ptr_array_unref(live->devices);
	g_free(live);
}
