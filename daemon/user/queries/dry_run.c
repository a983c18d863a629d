#include "daemon/user/queries/queries.h"

#include "daemon/user/queries/chip.h"
#include "proto/message.h"
#include "proto/replay_mode.h"

struct dry_run {
	/* Without its filter, as --devices does not speak of chips. */
	Acu__SessionRequest request;
	/* Of Acu__ChipPlan, and of strings. */
	GPtrArray *chips;
	GPtrArray *warnings;
};

static void warn_of_gaps(struct dry_run *dry_run, const struct device *device)
{
	struct counter_source *counters = device->counters;
	bool needs_merging =
		device->plan.passes > 1 &&
		(replay_mode_reruns(dry_run->request.settings->replay_mode) ||
		 dry_run->request.settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__ROTATE);
	const char *why = needs_merging ? counters->operations->why_no_merging(counters) : NULL;

	if (why)
		g_ptr_array_add(dry_run->warnings,
				g_strdup_printf("Each launch would get one pass: %s.", why));
	for (guint i = 0; i < device->unavailable->len; i++) {
		const struct metric *metric = device->unavailable->pdata[i];

		if (metric->is_mistake)
			g_ptr_array_add(dry_run->warnings,
					g_strdup_printf("Metric %s would be left out on %s: %s.",
							metric->name, device->backend->name,
							metric->why_unavailable));
	}
}

static void add_chip(struct dry_run *dry_run, const struct chip *chip)
{
	struct device *device = chip_model_device(chip, &dry_run->request,
						  dry_run->request.settings->counter_access);
	Acu__ChipPlan entry = ACU__CHIP_PLAN__INIT;

	entry.backend = (char *)device->backend->name;
	entry.chip = (char *)chip->name;
	entry.route = (char *)device_route(device);
	if (!device->plan.passes)
		entry.why_no_route = device->counters ? WHY_NONE_NEEDED : device->why_no_counters;
	entry.passes = MAX(device->plan.passes, 1);
	entry.runs = replay_mode_reruns(dry_run->request.settings->replay_mode)
			     ? device_runs_needed(device)
			     : 1;
	g_ptr_array_add(dry_run->chips, message_copy(&entry.base));
	warn_of_gaps(dry_run, device);
	device_destroy(device);
}

static void add_backend(struct dry_run *dry_run, const struct backend_setup *usable)
{
	Acu__ChipPlan entry = ACU__CHIP_PLAN__INIT;
	g_autoptr(GError) why = NULL;
	struct chip chip = { *usable, "" };

	if (usable->backend->find_chip)
		chip.name = usable->backend->find_chip(&chip.usable, "", &why);
	if (chip.name) {
		add_chip(dry_run, &chip);
		return;
	}
	entry.backend = (char *)usable->backend->name;
	entry.route = "none";
	entry.why_no_route = why->message;
	entry.passes = entry.runs = 1;
	g_ptr_array_add(dry_run->chips, message_copy(&entry.base));
}

Acu__DryRunAnswer *dry_run_make(const Acu__DryRun *question, GError **error)
{
	g_autoptr(GPtrArray) chips = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct dry_run dry_run = { *question->request, chips, warnings };
	Acu__Settings settings = *question->request->settings;
	Acu__DryRunAnswer answer = ACU__DRY_RUN_ANSWER__INIT;
	Acu__DryRunAnswer *copy = NULL;
	struct platform platform;
	struct chip chip;

	settings.filter = &(Acu__Filter)ACU__FILTER__INIT;
	dry_run.request.settings = &settings;
	platform_init(&platform);
	if (*question->chip ? chip_find(&chip, question->chip, error)
			    : platform_probe(&platform, error)) {
		if (*question->chip)
			add_chip(&dry_run, &chip);
		for (guint i = 0; i < platform.usable->len; i++)
			add_backend(&dry_run, platform.usable->pdata[i]);
		answer.n_chips = chips->len;
		answer.chips = (Acu__ChipPlan **)chips->pdata;
		answer.n_warnings = warnings->len;
		answer.warnings = (char **)warnings->pdata;
		answer.n_unusable = platform.absent->len;
		answer.unusable = (char **)platform.absent->pdata;
		copy = message_copy(&answer.base);
	}
	platform_finish(&platform);
	return copy;
}
