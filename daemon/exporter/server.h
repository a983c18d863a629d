/* Serves /metrics over HTTP to anyone, in bounded memory, whatever they send and however slowly. */
#pragma once

#include <event2/event.h>
#include <glib.h>

/* Asks for a fresh page. It is not called again before server_answer(). */
typedef void (*page_wanted_fn)(void *owner);

/* It lasts as long as the process. */
struct server *server_create(struct event_base *loop, int listener, page_wanted_fn ask,
			     void *owner);

/* Answers the requests that came before the page was asked for. */
void server_answer(struct server *server, GBytes *text);
