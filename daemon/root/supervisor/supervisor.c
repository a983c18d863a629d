#include "daemon/root/supervisor/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config.h"
#include "daemon/root/config/endpoint.h"
#include "daemon/root/supervisor/listener.h"
#include "daemon/root/supervisor/monitoring.h"
#include "daemon/root/supervisor/predecessors.h"
#include "daemon/root/supervisor/status.h"
#include "daemon/root/supervisor/unit.h"
#include "daemon/root/supervisor/workers.h"
#include "daemon/root/totals/profile_check.h"

/* After a failed accept(), as with no descriptor to spare. */
#define ACCEPT_PAUSE_US 100000
#define HANDOVER_POLL_US 20000
/* Three seconds, for monitored processes to go between two batches. */
#define HANDOVER_POLLS_MAX 150
#define EXCHANGE_US 500000
#define SIGNS_OF_LIFE_PER_WATCHDOG 4

/* An embedded acud handles only the first. */
static const int handled_signals[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP };

struct supervisor {
	const struct supervisor_options *options;
	struct event_base *loop;
	struct config *config;
	char *state_folder;
	struct requests requests;
	struct workers workers;
	/* NULL unless metrics are served. */
	struct monitoring *monitoring;
	/* As they were at the start, since a reload leaves them in force. */
	char *monitoring_settings;
	struct event *signals[COUNT_OF(handled_signals)];
	/* NULL if acud is embedded or stopping. It then ends with its last session. */
	struct event *arrivals;
	struct event *pause;
	/* These are for the service. */
	struct listener *listener;
	struct unit unit;
	struct event *sign_of_life;
	/* From the stop until the sockets are free for the next acud. */
	struct event *handover;
	unsigned handover_polls;
	/* From then on. */
	struct event *exchange;
};

static struct config *read_config(const struct supervisor_options *options, GError **error)
{
	const char *address = options->metrics_address;

	if (address && !endpoint_check(address, error))
		return NULL;

	struct config *config =
		!options->config_path && access(INSTALL_CONFIG, F_OK) && errno == ENOENT
			? config_create()
			: config_read(options->config_path ? options->config_path : INSTALL_CONFIG,
				      error);
	for (guint i = 0; config && i < config->warnings->len; i++)
		log_line(LOG_WARNING, "%s", (char *)config->warnings->pdata[i]);
	if (config && address) {
		g_free(config->metrics_address);
		config->metrics_address = g_strdup(address);
	}
	return config;
}

static struct config *read_checked_config(const struct supervisor_options *options, GError **error)
{
	struct config *config = read_config(options, error);

	if (config && config->profile && !profile_check(config->profile, error)) {
		g_prefix_error(error, "%s:%u: ",
			       options->config_path ? options->config_path : INSTALL_CONFIG,
			       config->profile->sets_line);
		g_clear_pointer(&config, config_destroy);
	}
	return config;
}

static char *find_state_folder(const struct supervisor_options *options)
{
	const char *home = g_getenv("XDG_STATE_HOME");

	if (options->state_folder)
		return g_strdup(options->state_folder);
	if (home && g_path_is_absolute(home))
		return g_build_filename(home, "acud", NULL);
	if (!geteuid())
		return g_strdup(SYSTEM_STATE_FOLDER);
	return g_build_filename(g_get_home_dir(), ".local/state/acud", NULL);
}

static void reload(struct supervisor *supervisor)
{
	g_autoptr(GError) error = NULL;
	struct config *config = read_config(supervisor->options, &error);

	if (error) {
		log_line(LOG_ERR, "%s; the old configuration stays", error->message);
		return;
	}

	g_autofree char *wanted = config_describe_monitoring(config);
	if (!g_str_equal(wanted, supervisor->monitoring_settings))
		log_line(LOG_WARNING, "the changes to monitoring take effect when acud restarts");
	config_destroy(supervisor->config);
	supervisor->config = config;
	requests_reconfigure(&supervisor->requests, config);
	log_line(LOG_INFO, "the configuration was reloaded");
}

static void exchange_status(int fd, short events, void *requests)
{
	(void)fd, (void)events;
	status_exchange(requests);
}

static void hand_over(int fd, short events, void *data)
{
	struct supervisor *supervisor = data;
	const GQueue *sessions = &supervisor->requests.sessions;
	(void)fd, (void)events;

	if (!workers_hand_over(&supervisor->workers,
			       ++supervisor->handover_polls == HANDOVER_POLLS_MAX))
		return;
	g_clear_pointer(&supervisor->handover, event_free);
	g_clear_pointer(&supervisor->monitoring, monitoring_destroy);
	/* The next acud numbers its sessions after these. */
	status_exchange(&supervisor->requests);
	listener_release(supervisor->listener);
	if (!sessions->length)
		return;
	supervisor->exchange =
		event_new(supervisor->loop, -1, EV_PERSIST, exchange_status, &supervisor->requests);
	evtimer_add(supervisor->exchange, &(struct timeval){ .tv_usec = EXCHANGE_US });
	log_line(LOG_INFO, "sessions that run on under process %d: %u; kill it to end them",
		 getpid(), sessions->length);
	unit_leave(&supervisor->unit);
}

/* The service lets its sessions finish, unless it is interrupted or told a second time. */
static void stop(struct supervisor *supervisor, bool is_interrupted)
{
	if (is_interrupted || !supervisor->arrivals)
		workers_dismiss_sessions(&supervisor->workers, "acud was told to stop");
	if (!supervisor->arrivals)
		return;
	unit_notify(&supervisor->unit, "STOPPING=1");
	g_clear_pointer(&supervisor->arrivals, event_free);
	g_clear_pointer(&supervisor->pause, event_free);
	g_clear_pointer(&supervisor->sign_of_life, event_free);
	supervisor->handover = event_new(supervisor->loop, -1, EV_PERSIST, hand_over, supervisor);
	evtimer_add(supervisor->handover, &(struct timeval){ .tv_usec = HANDOVER_POLL_US });
}

static void give_sign_of_life(int fd, short events, void *unit)
{
	(void)fd, (void)events;
	unit_notify(unit, "WATCHDOG=1");
}

static void on_signal(int number, short events, void *data)
{
	struct supervisor *supervisor = data;
	(void)events;

	if (number == SIGCHLD)
		workers_reap(&supervisor->workers);
	else if (number == SIGHUP && supervisor->arrivals)
		reload(supervisor);
	else if (number != SIGHUP)
		stop(supervisor, number == SIGINT);
}

static void on_pause_over(int fd, short events, void *supervisor)
{
	(void)fd, (void)events;
	event_add(((struct supervisor *)supervisor)->arrivals, NULL);
}

/* One at a time, so that a flood of callers cannot starve the sessions that run. */
static void on_arrival(int fd, short events, void *data)
{
	struct supervisor *supervisor = data;
	int client_fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
	(void)events;

	if (client_fd >= 0) {
		workers_add(&supervisor->workers, client_fd);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		log_line(LOG_WARNING, "cannot accept a connection: %s", g_strerror(errno));
		event_del(supervisor->arrivals);
		evtimer_add(supervisor->pause, &(struct timeval){ .tv_usec = ACCEPT_PAUSE_US });
	}
}

/* Takes over `config`. `folder` is NULL for an embedded acud. */
static void supervisor_init(struct supervisor *supervisor, const struct supervisor_options *options,
			    struct config *config, const char *folder)
{
	*supervisor = (struct supervisor){ .options = options,
					   .loop = event_base_new(),
					   .config = config,
					   .state_folder = find_state_folder(options) };
	for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
		supervisor->signals[i] =
			evsignal_new(supervisor->loop, handled_signals[i], on_signal, supervisor);
		if (folder || handled_signals[i] == SIGCHLD)
			event_add(supervisor->signals[i], NULL);
	}
	requests_init(&supervisor->requests, supervisor->loop, config, supervisor->state_folder);
	supervisor->requests.admission.queues = folder != NULL;
	supervisor->requests.folder = supervisor->requests.admission.folder = folder;
	workers_init(&supervisor->workers, supervisor->loop, &supervisor->requests, folder);
	supervisor->workers.last_id = predecessors_last_id(folder);
}

static void supervisor_serve_and_finish(struct supervisor *supervisor)
{
	while (supervisor->arrivals || supervisor->handover || supervisor->workers.children.length)
		event_base_loop(supervisor->loop, EVLOOP_ONCE);
	g_clear_pointer(&supervisor->exchange, event_free);
	predecessors_withdraw(supervisor->requests.folder);
	workers_finish(&supervisor->workers);
	requests_finish(&supervisor->requests);
	for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
		event_free(supervisor->signals[i]);
	event_base_free(supervisor->loop);
	config_destroy(supervisor->config);
	g_free(supervisor->monitoring_settings);
	g_free(supervisor->state_folder);
}

static int complain(const GError *error, int status)
{
	log_line(LOG_ERR, "%s", error->message);
	return status;
}

static void start_monitoring(struct supervisor *supervisor, int fd)
{
	supervisor->monitoring_settings = config_describe_monitoring(supervisor->config);
	if (fd < 0) {
		if (supervisor->config->profile)
			log_line(LOG_WARNING,
				 "counter-profile has no effect, as no metrics are served");
		return;
	}

	g_autofree char *address = endpoint_describe(fd);
	supervisor->monitoring =
		monitoring_create(supervisor->loop, &supervisor->requests, supervisor->config, fd);
	log_line(LOG_INFO, "metrics are at http://%s/metrics", address);
}

static void serve(const struct supervisor_options *options, struct config *config,
		  struct listener *listener, struct unit unit)
{
	const uint64_t pace_us = unit.watchdog_us / SIGNS_OF_LIFE_PER_WATCHDOG;
	struct supervisor supervisor;

	supervisor_init(&supervisor, options, config, listener->folder);
	supervisor.listener = listener;
	supervisor.unit = unit;
	supervisor.sign_of_life =
		event_new(supervisor.loop, -1, EV_PERSIST, give_sign_of_life, &supervisor.unit);
	if (pace_us)
		event_add(supervisor.sign_of_life,
			  &(struct timeval){ pace_us / G_USEC_PER_SEC, pace_us % G_USEC_PER_SEC });
	/* Embedded daemons do not, as one of many can be unlucky for that long. */
	supervisor.requests.lease_policy.overrules_node_lock = true;
	supervisor.arrivals = event_new(supervisor.loop, listener->fd, EV_READ | EV_PERSIST,
					on_arrival, &supervisor);
	supervisor.pause = evtimer_new(supervisor.loop, on_pause_over, &supervisor);
	event_add(supervisor.arrivals, NULL);
	start_monitoring(&supervisor, listener->metrics_fd);
	log_line(LOG_INFO, "processes are watched through %s",
		 watch_method(supervisor.requests.watch));
	log_line(LOG_INFO, "version " ACU_VERSION " is listening on %s", listener->path);
	unit_notify(&unit, "READY=1");
	supervisor_serve_and_finish(&supervisor);
}

int supervisor_run_service(const struct supervisor_options *options)
{
	g_autoptr(GError) error = NULL;
	struct listener listener;

	log_open();

	const struct unit unit = unit_enter();
	struct config *config = read_checked_config(options, &error);
	if (error)
		return complain(error, EXIT_BAD_SETTINGS);
	if (listener_open(&listener, options->socket_path, config->metrics_address, &error))
		serve(options, config, &listener, unit);
	else
		config_destroy(config);
	listener_close(&listener);
	return error ? complain(error, EXIT_FAILURE) : EXIT_SUCCESS;
}

int supervisor_run_embedded(int client_fd)
{
	const char *path = g_getenv(CONFIG_VARIABLE);
	const struct supervisor_options options = { 0 };
	g_autoptr(GError) error = NULL;
	struct config *config =
		path && *path ? config_read(path, &error) : config_create_permissive();
	struct supervisor supervisor;

	if (error) {
		workers_refuse(client_fd, error->message);
		return EXIT_BAD_SETTINGS;
	}
	/* A helper that kept it open would hide the worker's end from the client. */
	evutil_make_socket_closeonexec(client_fd);
	supervisor_init(&supervisor, &options, config, NULL);
	workers_add(&supervisor.workers, client_fd);
	supervisor_serve_and_finish(&supervisor);
	return supervisor.requests.service_counts.failed_workers ? EXIT_FAILURE : EXIT_SUCCESS;
}

int supervisor_check_config(const struct supervisor_options *options)
{
	g_autoptr(GError) error = NULL;

	log_open();

	struct config *config = read_checked_config(options, &error);
	if (error)
		return complain(error, EXIT_BAD_SETTINGS);

	g_autofree char *text = config_describe(config);
	fputs(text, stdout);
	config_destroy(config);
	return EXIT_SUCCESS;
}

int supervisor_recover(const struct supervisor_options *options)
{
	g_autofree char *state_folder = find_state_folder(options);

	clocks_recover(state_folder);
	return EXIT_SUCCESS;
}
