#include "daemon/root/totals/dispatch_table.h"

#include <unistd.h>

#include "daemon/base/kernel_totals.h"
#include "daemon/root/log.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

/* A full table is not searched for idle series at each new name. */
#define SWEEPS_PER_IDLE_TIME 100

struct series {
	Acu__KernelTotal total;
	/* Whose share it takes. */
	uid_t founder;
	int64_t grown_ns;
};

struct dispatch_table {
	struct dispatch_limits limits;
	/* Of struct series, which the set finds by card and name. */
	GPtrArray *list;
	GHashTable *set;
	unsigned named_count;
	/* The number of named series, by uid. */
	GHashTable *shares;
	int64_t swept_ns;
	uint64_t dropped;
};

struct dispatch_table *dispatch_table_create(struct dispatch_limits limits)
{
	struct dispatch_table *table = g_new(struct dispatch_table, 1);

	*table = (struct dispatch_table){ .limits = limits,
					  .list = g_ptr_array_new_with_free_func(kernel_total_free),
					  .set = kernel_total_set_create(),
					  .shares = g_hash_table_new(NULL, NULL) };
	return table;
}

void dispatch_table_destroy(struct dispatch_table *table)
{
	g_hash_table_unref(table->shares);
	g_hash_table_unref(table->set);
	g_ptr_array_unref(table->list);
	g_free(table);
}

static unsigned share_of(const struct dispatch_table *table, uid_t user)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table->shares, GUINT_TO_POINTER(user)));
}

static void change_share(struct dispatch_table *table, uid_t user, int change)
{
	g_hash_table_insert(table->shares, GUINT_TO_POINTER(user),
			    GUINT_TO_POINTER(share_of(table, user) + change));
	table->named_count += change;
}

static bool is_named(const Acu__KernelTotal *total)
{
	return !g_str_equal(total->name, OTHER_KERNELS);
}

static void drop_idle_series(struct dispatch_table *table)
{
	int64_t now = clock_now_ns();

	if (now - table->swept_ns < table->limits.job_idle_ns / SWEEPS_PER_IDLE_TIME)
		return;
	table->swept_ns = now;
	for (guint i = table->list->len; i--;) {
		struct series *series = table->list->pdata[i];
		int64_t idle_ns =
			series->total.job ? table->limits.job_idle_ns : table->limits.idle_ns;

		if (!is_named(&series->total) || now - series->grown_ns < idle_ns)
			continue;
		change_share(table, series->founder, -1);
		g_hash_table_remove(table->set, series);
		g_ptr_array_remove_index_fast(table->list, i);
	}
}

static bool has_room(const struct dispatch_table *table, uid_t user)
{
	return table->named_count < table->limits.series &&
	       share_of(table, user) < table->limits.series_per_user;
}

static struct series *series_for(struct dispatch_table *table, uid_t user, Acu__KernelTotal key)
{
	struct series *series = g_hash_table_lookup(table->set, &key);

	if (series)
		return series;
	if (!has_room(table, user))
		drop_idle_series(table);
	if (!*key.name || !has_room(table, user)) {
		key.name = OTHER_KERNELS;
		key.job = NULL;
	}
	if ((series = g_hash_table_lookup(table->set, &key)))
		return series;

	series = g_new(struct series, 1);
	*series = (struct series){ ACU__KERNEL_TOTAL__INIT, .founder = user };
	series->total.card = key.card;
	series->total.name = g_strdup(key.name);
	series->total.job = key.job ? message_copy(&key.job->base) : NULL;
	change_share(table, user, is_named(&key));
	g_ptr_array_add(table->list, series);
	g_hash_table_add(table->set, series);
	return series;
}

/* A sum that wrapped around would go backwards. */
static void grow(uint64_t *sum, uint64_t more)
{
	*sum += MIN(more, UINT64_MAX - *sum);
}

static bool is_well_formed(const Acu__Dispatches *news)
{
	for (size_t i = 0; i < news->n_kernels; i++) {
		const Acu__KernelTotal *kernel = news->kernels[i];

		if (kernel->card >= MONITORED_CARDS_MAX ||
		    strlen(kernel->name) > MONITORED_NAME_MAX_BYTES ||
		    !g_utf8_validate(kernel->name, -1, NULL))
			return false;
	}
	return news->n_kernels <= MONITORED_KERNELS_PER_MESSAGE;
}

bool dispatch_table_add(struct dispatch_table *table, uid_t user, const Acu__Job *job,
			const Acu__Dispatches *news)
{
	if (!is_well_formed(news))
		return false;
	for (size_t i = 0; i < news->n_kernels; i++) {
		Acu__KernelTotal key = *news->kernels[i];

		key.job = is_named(&key) ? (Acu__Job *)job : NULL;

		struct series *series = series_for(table, user, key);
		grow(&series->total.dispatches, news->kernels[i]->dispatches);
		grow(&series->total.nanoseconds, news->kernels[i]->nanoseconds);
		series->grown_ns = clock_now_ns();
	}
	grow(&table->dropped, news->dropped);
	return true;
}

Acu__Dispatches dispatch_table_totals(const struct dispatch_table *table)
{
	Acu__Dispatches totals = ACU__DISPATCHES__INIT;

	totals.n_kernels = table->list->len;
	totals.kernels = (Acu__KernelTotal **)table->list->pdata;
	totals.dropped = table->dropped;
	return totals;
}

void dispatch_table_save(const struct dispatch_table *table, const char *path)
{
	g_autoptr(GArray) founders = g_array_new(false, false, sizeof(uint32_t));
	g_autofree char *folder = g_path_get_dirname(path);
	Acu__Dispatches totals = dispatch_table_totals(table);
	Acu__SavedDispatches saved = ACU__SAVED_DISPATCHES__INIT;
	g_autoptr(GError) error = NULL;
	size_t size;

	if (!totals.n_kernels && !totals.dropped)
		return;
	for (guint i = 0; i < table->list->len; i++)
		g_array_append_val(founders, ((struct series *)table->list->pdata[i])->founder);
	saved.totals = &totals;
	saved.n_founders = founders->len;
	saved.founders = (void *)founders->data;

	g_autofree uint8_t *bytes = message_pack(&saved.base, 0, &size);
	g_mkdir_with_parents(folder, 0700);
	if (!g_file_set_contents_full(path, (char *)bytes, (gssize)size,
				      G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error))
		log_line(LOG_WARNING, "dispatch counts will start again from 0: %s",
			 error->message);
}

void dispatch_table_restore(struct dispatch_table *table, const char *path)
{
	g_autofree char *bytes = NULL;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, NULL) || unlink(path))
		return;

	auto_message Acu__SavedDispatches *saved =
		message_unpack(&acu__saved_dispatches__descriptor, bytes, size);
	if (!saved || !saved->totals || saved->n_founders != saved->totals->n_kernels)
		return;
	table->dropped = saved->totals->dropped;
	for (size_t i = 0; i < saved->n_founders; i++) {
		Acu__Dispatches one = ACU__DISPATCHES__INIT;

		one.n_kernels = 1;
		one.kernels = &saved->totals->kernels[i];
		dispatch_table_add(table, saved->founders[i], (*one.kernels)->job, &one);
	}
}
