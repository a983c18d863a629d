#include "daemon/root/counters/lease.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "daemon/base/node_lock.h"

#define QUEUED ACU__LEASE_EVENT__STATE__QUEUED
#define GRANTED ACU__LEASE_EVENT__STATE__GRANTED
#define WANTED ACU__LEASE_EVENT__STATE__WANTED
#define EXPIRED ACU__LEASE_EVENT__STATE__EXPIRED
#define TIMED_OUT ACU__LEASE_EVENT__STATE__TIMED_OUT

static struct event_base *loop;
static char *node;
static Acu__LeaseEvent__State states[4];
static int holder_count;

static void notify(const struct lease_claim *claim, Acu__LeaseEvent__State state)
{
	states[claim->ticket] = state;
}

static void on_hold(const struct lease_claim *claim)
{
	holder_count += claim->is_held ? 1 : -1;
}

static char *find_node(const struct lease_claim *claim)
{
	return g_str_equal(claim->uuid, "with node") ? g_strdup(node) : NULL;
}

static const struct lease_policy patient = {
	notify, on_hold, find_node, NULL, 60000, 60000, false
};
static const struct lease_policy impatient = { notify, on_hold, find_node, NULL, 30, 60000, false };
static const struct lease_policy strict = { notify, on_hold, find_node, NULL, 60000, 30, true };

static int acquire(struct lease_table *table, uid_t user, uint64_t ticket, const char *uuid)
{
	return lease_acquire(table,
			     &(struct lease_claim){ .user = user, .ticket = ticket, .uuid = uuid });
}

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
		acquire(table, 0, ticket, "a");
	acquire(table, 0, 3, "b");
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

	acquire(table, 0, 0, "a");
	acquire(table, 0, 1, "a");
	run_until(1, TIMED_OUT);
	lease_release(table, NULL, 0);
	cr_assert_eq(states[1], TIMED_OUT);
	lease_table_destroy(table);
}

Test(lease, daemons_take_turns_and_a_dead_one_leaves_no_lock)
{
	struct lease_table *first = lease_table_create(loop, &patient);
	struct lease_table *second = lease_table_create(loop, &patient);

	acquire(first, 0, 0, "with node");
	acquire(second, 0, 1, "with node");
	run_until(0, WANTED);
	cr_assert_eq(states[1], QUEUED);

	lease_release(first, NULL, 0);
	acquire(first, 0, 2, "with node");
	run_until(1, WANTED);
	cr_assert_eq(states[2], QUEUED);

	lease_table_destroy(second);
	run_until(2, GRANTED);
	lease_table_destroy(first);
}

Test(lease, a_lock_on_the_node_that_never_ends_is_waited_for_once)
{
	struct lease_table *table = lease_table_create(loop, &strict);
	int squatter = node_lock_open(node);

	for (uint64_t ticket = 0; ticket < 4; ticket += 2) {
		cr_assert(node_lock_try(squatter));
		acquire(table, 0, ticket, "with node");
		cr_assert_eq(states[ticket], QUEUED);
		run_until(ticket, GRANTED);
		lease_release(table, NULL, LEASE_ALL_TICKETS);
		event_base_dispatch(loop);

		acquire(table, 0, ticket + 1, "with node");
		cr_assert_eq(states[ticket + 1], GRANTED);
		lease_release(table, NULL, LEASE_ALL_TICKETS);

		node_lock_release(squatter);
		acquire(table, 0, ticket + 1, "with node");
		lease_release(table, NULL, LEASE_ALL_TICKETS);
	}
	close(squatter);
	lease_table_destroy(table);
}

Test(lease, users_take_turns)
{
	struct lease_table *table = lease_table_create(loop, &patient);

	for (uint64_t ticket = 0; ticket < 4; ticket++)
		acquire(table, ticket == 3, ticket, "a");
	lease_release(table, NULL, 0);
	cr_assert(states[3] == WANTED && states[1] == QUEUED);
	lease_release(table, NULL, 3);
	cr_assert(states[1] == WANTED && states[2] == QUEUED);
	lease_release(table, NULL, LEASE_ALL_TICKETS);
	cr_assert(holder_count == 0 && states[2] == QUEUED);
	lease_table_destroy(table);
}

Test(lease, expires_only_while_it_is_wanted)
{
	struct lease_table *table = lease_table_create(loop, &strict);

	acquire(table, 0, 0, "a");
	event_base_loopexit(loop, &(struct timeval){ .tv_usec = 90000 });
	event_base_dispatch(loop);
	cr_assert_eq(states[0], GRANTED);

	acquire(table, 1, 1, "a");
	run_until(1, GRANTED);
	cr_assert(states[0] == EXPIRED && holder_count == 1);
	lease_table_destroy(table);
}

Test(lease, only_its_own_user_goes_past_a_holder_that_hangs)
{
	struct lease_table *table = lease_table_create(loop, &patient);

	for (uint64_t ticket = 0; ticket < 3; ticket++)
		acquire(table, ticket == 1, ticket, "a");
	lease_forfeit(table, NULL, 0);
	cr_assert(states[1] == QUEUED && states[2] == WANTED);
	lease_release(table, NULL, 2);
	cr_assert(states[1] == QUEUED && holder_count == 0);
	lease_release(table, NULL, 0);
	run_until(1, GRANTED);
	lease_table_destroy(table);
}

Test(lease, so_it_is_in_another_daemon)
{
	struct lease_table *tables[3];

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		tables[i] = lease_table_create(loop, &patient);
	lease_acquire(tables[0], &(struct lease_claim){
					 .user = getuid(), .uuid = "with node", .pid = getpid() });
	lease_forfeit(tables[0], NULL, 0);
	acquire(tables[1], getuid() + 1, 1, "with node");
	acquire(tables[2], getuid(), 2, "with node");
	run_until(2, WANTED);
	lease_release(tables[2], NULL, 2);
	event_base_loopexit(loop, &(struct timeval){ .tv_usec = 90000 });
	event_base_dispatch(loop);
	cr_assert_eq(states[1], QUEUED);

	lease_release(tables[0], NULL, 0);
	acquire(tables[0], getuid(), 3, "with node");
	run_until(1, WANTED);
	cr_assert_eq(states[3], QUEUED);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		lease_table_destroy(tables[i]);
}

Test(lease, a_holder_that_hangs_for_good_is_waited_for_once)
{
	struct lease_table *table = lease_table_create(loop, &strict);

	acquire(table, 0, 0, "a");
	lease_forfeit(table, NULL, 0);
	acquire(table, 1, 1, "a");
	cr_assert_eq(states[1], QUEUED);
	run_until(1, GRANTED);
	lease_release(table, NULL, 1);
	acquire(table, 2, 2, "a");
	cr_assert_eq(states[2], GRANTED);
	lease_table_destroy(table);
}

Test(lease, one_user_cannot_use_up_the_table)
{
	struct lease_table *table = lease_table_create(loop, &patient);
	char owners[LEASE_MAX_DEVICES_PER_USER];

	for (size_t i = 0; i < sizeof(owners); i++) {
		g_autofree char *uuid = g_strdup_printf("%zu", i);

		cr_assert_eq(lease_acquire(table, &(struct lease_claim){ .owner = &owners[i],
									 .uuid = uuid }),
			     0);
	}
	cr_assert_eq(acquire(table, 0, 1, "one more"), -ENOSPC);
	cr_assert_eq(acquire(table, 0, 1, "0"), 0);
	cr_assert_eq(acquire(table, 0, 1, "1"), -EEXIST);
	cr_assert_eq(acquire(table, 1, 2, "one more"), 0);
	lease_table_destroy(table);
}
