#include "daemon/monitor/lease.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <unistd.h>

#define QUEUED ACU__LEASE_EVENT__STATE__QUEUED
#define GRANTED ACU__LEASE_EVENT__STATE__GRANTED
#define WANTED ACU__LEASE_EVENT__STATE__WANTED
#define TIMED_OUT ACU__LEASE_EVENT__STATE__TIMED_OUT

static struct event_base *loop;
static char *node;
static Acu__LeaseEvent__State states[4];

static void notify(void *owner, uint64_t ticket, Acu__LeaseEvent__State state)
{
	(void)owner;
	states[ticket] = state;
}

static char *find_node(const char *uuid)
{
	return g_str_equal(uuid, "with node") ? g_strdup(node) : NULL;
}

static const struct lease_policy patient = { notify, find_node, 60000 };
static const struct lease_policy impatient = { notify, find_node, 30 };

static void set_up(void)
{
	loop = event_base_new();
	close(g_file_open_tmp(NULL, &node, NULL));
}

static void tear_down(void)
{
	unlink(node);
	g_free(node);
	event_base_free(loop);
}

static void run_until(size_t ticket, Acu__LeaseEvent__State state)
{
	while (states[ticket] != state)
		cr_assert_eq(event_base_loop(loop, EVLOOP_ONCE), 0);
}

TestSuite(lease, .init = set_up, .fini = tear_down, .timeout = 30);

Test(lease, serves_each_device_in_order)
{
	struct lease_table *table = lease_table_create(loop, &patient);

	for (uint64_t ticket = 0; ticket < 3; ticket++)
		lease_acquire(table, NULL, ticket, "a");
	lease_acquire(table, NULL, 3, "b");
	cr_assert_arr_eq(states, ((Acu__LeaseEvent__State[]){ WANTED, QUEUED, QUEUED, GRANTED }),
			 sizeof(states));

	lease_release(table, NULL, 0);
	cr_assert(states[1] == WANTED && states[2] == QUEUED);
	lease_release(table, NULL, 1);
	cr_assert_eq(states[2], GRANTED);
	lease_table_destroy(table);
}

Test(lease, bounds_the_wait)
{
	struct lease_table *table = lease_table_create(loop, &impatient);

	lease_acquire(table, NULL, 0, "a");
	lease_acquire(table, NULL, 1, "a");
	run_until(1, TIMED_OUT);
	lease_release(table, NULL, 0);
	cr_assert_eq(states[1], TIMED_OUT);
	lease_table_destroy(table);
}

Test(lease, daemons_take_turns_and_a_dead_one_leaves_no_lock)
{
	struct lease_table *first = lease_table_create(loop, &patient);
	struct lease_table *second = lease_table_create(loop, &patient);

	lease_acquire(first, NULL, 0, "with node");
	lease_acquire(second, NULL, 1, "with node");
	run_until(0, WANTED);
	cr_assert_eq(states[1], QUEUED);

	lease_release(first, NULL, 0);
	lease_acquire(first, NULL, 2, "with node");
	run_until(1, WANTED);
	cr_assert_eq(states[2], QUEUED);

	lease_table_destroy(second);
	run_until(2, GRANTED);
	lease_table_destroy(first);
}
