/* A peer names functions, and sends launches and what was measured of them. */
#include <errno.h>

#include "daemon/user/worker/peer_parts.h"

int peer_on_function(struct peer *peer, const Acu__FunctionName *name)
{
	struct session *session = peer->session;
	Acu__NameVerdict verdict;

	if (name->id != peer->functions->len)
		return -EPROTO;

	const Acu__Function *function = recorder_function(session->recorder, name->mangled);
	g_ptr_array_add(peer->functions, (void *)function);
	filter_stats_add_function(&session->filter_stats, function);
	if (!launch_filter_judge_name(&session->filter_stats.filter, function, &verdict))
		recorder_note(session->recorder, false,
			      "The regular expression takes more than %d steps on some names, "
			      "which therefore do not match.",
			      PATTERN_MATCH_LIMIT);
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, VERDICT, verdict,
							       &verdict));
}

static bool identify(const struct peer *peer, const Acu__Launch *launch,
		     struct finished_launch *finished)
{
	const GPtrArray *devices = peer->session->devices;

	if (launch->device >= devices->len || launch->function >= peer->functions->len ||
	    launch->ranges > peer->range_lists->len)
		return false;
	*finished = (struct finished_launch){
		.device = devices->pdata[launch->device],
		.function = peer->functions->pdata[launch->function],
		.ranges = launch->ranges ? peer->range_lists->pdata[launch->ranges - 1] : NULL,
		.measurement = { .launch = launch, .missing_reason = launch->missing_reason },
		.passes = launch->duration_ns != 0,
	};
	return true;
}

int peer_on_batch(struct peer *peer, const Acu__LaunchBatch *batch)
{
	struct finished_launch finished;

	for (size_t i = 0; i < batch->n_launches; i++) {
		if (!identify(peer, batch->launches[i], &finished))
			return -EPROTO;
		intake_add(&peer->intake, finished, NULL);
	}
	peer->outstanding = batch->outstanding;
	return batch->n_launches ? peer_acknowledge_when_stored(peer) : 0;
}

int peer_on_window_launch(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	return identify(peer, launch, &finished) ? window_add_launch(&peer->window, &finished)
						 : -EPROTO;
}

int peer_on_source_values(struct peer *peer, const Acu__SourceValues *values)
{
	struct source_counters source;
	bool is_sound =
		source_values_read(&source, values, &peer->source_ids, peer->session->recorder);

	if (is_sound)
		window_add_source(&peer->window, values->place, &source);
	source_counters_finish(&source);
	return is_sound ? 0 : -EPROTO;
}

void peer_take_head_start(int fd, short events, void *data)
{
	struct peer *peer = data;
	(void)fd, (void)events;

	if (window_evaluate_one(&peer->window))
		event_add(peer->head_start, &(struct timeval){ 0 });
}

int peer_on_durations_check(struct peer *peer)
{
	g_autoptr(GArray) launches = window_durations(&peer->window);
	Acu__Durations durations = ACU__DURATIONS__INIT;

	durations.n_launches = launches->len;
	durations.launches = (void *)launches->data;
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, DURATIONS,
							       durations, &durations));
}

int peer_on_host_access_check(struct peer *peer)
{
	g_autoptr(GArray) unproven = window_check_host_access(&peer->window);
	Acu__HostAccess access = ACU__HOST_ACCESS__INIT;

	access.n_launches = unproven->len;
	access.launches = (uint32_t *)unproven->data;
	return peer_reply(peer, (Acu__WorkerReply)MESSAGE_WITH(ACU__WORKER_REPLY, HOST_ACCESS,
							       host_access, &access));
}

int peer_on_process_counters_start(struct peer *peer, const Acu__ProcessCountersStart *start)
{
	const GPtrArray *devices = peer->session->devices;

	if (start->device >= devices->len ||
	    !process_counters_start(&peer->process_counters, devices->pdata[start->device],
				    peer->pid, (pid_t)start->waiting_thread))
		return -EPROTO;
	return peer_acknowledge(peer);
}

int peer_on_process_counters_end(struct peer *peer, const Acu__Launch *launch)
{
	struct finished_launch finished;

	if (!identify(peer, launch, &finished) ||
	    !process_counters_record(&peer->process_counters, &peer->intake, finished))
		return -EPROTO;
	return peer_acknowledge_when_stored(peer);
}
