#include "daemon/exporter/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>

#include "monitoring.pb-c.h"
#include "proto/support/clock.h"

/* Beyond this the oldest goes, so that slow callers cannot keep a scrape out. */
#define CONNECTIONS_MAX 128
/* libevent's own timeout starts anew with each byte. */
#define CONNECTION_SECONDS 10
#define HEADERS_MAX_BYTES 8192
#define SWEEP_US 100000
/* While slow callers hold more of pages than this, the last page serves again. */
#define HELD_MAX_BYTES (32UL << 20)

struct connection {
	/* Our own reference, as libevent does not tell when it is done with a silent caller. */
	struct bufferevent *stream;
	int64_t deadline_ns;
};

struct server {
	struct channel *supervisor;
	/* Of struct connection, the oldest first. */
	GQueue connections;
	struct event *sweeper;
	/* Of struct evhttp_request: those that the page on its way will serve, and later ones. */
	GQueue asked, waiting;
	/* NULL before the first. */
	GBytes *last;
	size_t held_bytes;
};

/* A page lives as long as it is the last, or an answer with it is unsent. */
struct page {
	struct server *server;
	GString *text;
};

static bool is_finished(const struct connection *connection)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(connection->stream, NULL, NULL, &on_event, NULL);
	return !on_event;
}

static void sweep(int fd, short events, void *data)
{
	struct server *server = data;
	(void)fd, (void)events;

	for (GList *link = server->connections.head, *next; link; link = next) {
		struct connection *connection = link->data;

		next = link->next;
		if (!is_finished(connection)) {
			if (server->connections.length < CONNECTIONS_MAX &&
			    clock_now_ns() < connection->deadline_ns)
				continue;
			bufferevent_trigger_event(connection->stream, BEV_EVENT_ERROR, 0);
		}
		bufferevent_decref(connection->stream);
		g_queue_delete_link(&server->connections, link);
		g_free(connection);
	}
	if (!server->connections.length)
		evtimer_del(server->sweeper);
}

static struct bufferevent *on_connection(struct event_base *loop, void *data)
{
	struct server *server = data;
	struct connection *connection = g_new(struct connection, 1);

	sweep(-1, 0, server);
	*connection = (struct connection){ bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE),
					   clock_now_ns() + CONNECTION_SECONDS * NS_PER_SECOND };
	bufferevent_setwatermark(connection->stream, EV_READ, 0, 2UL * HEADERS_MAX_BYTES);
	bufferevent_incref(connection->stream);
	g_queue_push_tail(&server->connections, connection);
	evtimer_add(server->sweeper, &(struct timeval){ .tv_usec = SWEEP_US });
	return connection->stream;
}

static void page_destroy(void *data)
{
	struct page *page = data;

	page->server->held_bytes -= page->text->len;
	g_string_free(page->text, true);
	g_free(page);
}

static void release_page(const void *bytes, size_t size, void *page)
{
	(void)bytes, (void)size;
	g_bytes_unref(page);
}

static void answer_all(GQueue *requests, GBytes *page)
{
	for (struct evhttp_request *request; (request = g_queue_pop_head(requests));) {
		struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

		evhttp_add_header(headers, "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evhttp_add_header(headers, "Connection", "close");
		if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
			evbuffer_add_reference(evhttp_request_get_output_buffer(request),
					       g_bytes_get_data(page, NULL), g_bytes_get_size(page),
					       release_page, g_bytes_ref(page));
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
}

static void ask_if_needed(struct server *server)
{
	if (server->asked.length || !server->waiting.length)
		return;
	if (server->last && server->held_bytes - g_bytes_get_size(server->last) > HELD_MAX_BYTES) {
		answer_all(&server->waiting, server->last);
		return;
	}
	server->asked = server->waiting;
	g_queue_init(&server->waiting);
	channel_send(server->supervisor, &((Acu__ScrapeQuery)ACU__SCRAPE_QUERY__INIT).base);
}

/* Answering a request whose connection has gone only frees it. */
static void drop_orphans(GQueue *requests)
{
	for (guint left = requests->length; left; left--) {
		struct evhttp_request *request = g_queue_pop_head(requests);

		if (evhttp_request_get_connection(request))
			g_queue_push_tail(requests, request);
		else
			evhttp_send_reply(request, HTTP_SERVUNAVAIL, NULL, NULL);
	}
}

static void on_scrape(struct evhttp_request *request, void *data)
{
	struct server *server = data;

	drop_orphans(&server->waiting);
	g_queue_push_tail(&server->waiting, request);
	ask_if_needed(server);
}

static void on_other_path(struct evhttp_request *request, void *unused)
{
	(void)unused;
	evhttp_send_error(request, HTTP_NOTFOUND, "Only /metrics is served");
}

void server_answer(struct server *server, GString *text)
{
	g_bytes_unref(server->last);
	server->last = g_bytes_new_with_free_func(
		text->str, text->len, page_destroy,
		g_memdup2(&(struct page){ server, text }, sizeof(struct page)));
	server->held_bytes += text->len;
	answer_all(&server->asked, server->last);
	ask_if_needed(server);
}

struct server *server_create(struct event_base *loop, int listener, struct channel *supervisor)
{
	struct server *server = g_new(struct server, 1);
	struct evhttp *http = evhttp_new(loop);

	*server = (struct server){ supervisor,
				   .sweeper = event_new(loop, -1, EV_PERSIST, sweep, server) };
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http, HEADERS_MAX_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_bevcb(http, on_connection, server);
	evhttp_set_cb(http, "/metrics", on_scrape, server);
	evhttp_set_gencb(http, on_other_path, NULL);
	evutil_make_socket_nonblocking(listener);
	evhttp_accept_socket(http, listener);
	return server;
}
