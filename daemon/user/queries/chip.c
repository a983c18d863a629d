#include "daemon/user/queries/chip.h"

#include "proto/support/failure.h"

bool chip_find(struct chip *chip, const char *name, GError **error)
{
	g_autoptr(GString) reasons = g_string_new(NULL);

	for (const struct backend *const *backend = backends; *backend; backend++) {
		g_autoptr(GError) why = NULL;

		if (!(*backend)->find_chip)
			continue;
		chip->usable = (struct backend_setup){ .backend = *backend };
		chip->name = (*backend)->find_chip(&chip->usable, name, &why);
		if (chip->name)
			return true;
		g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "", why->message);
	}
	return fail(error, "There is no catalogue for chip '%s' (%s).", name, reasons->str);
}

struct device *chip_model_device(const struct chip *chip, const Acu__SessionRequest *request,
				 Acu__Settings__CounterAccess access)
{
	Acu__DeviceReport report = ACU__DEVICE_REPORT__INIT;
	Acu__SamplingAnswer consent = ACU__SAMPLING_ANSWER__INIT;
	struct route_question route = { &chip->usable, &report, access, NULL };

	report.chip = (char *)chip->name;
	report.can_count_device_wide = true;
	if (chip->usable.backend->why_no_catalogue)
		report.counter_refusal = (char *)chip->usable.backend->why_no_catalogue;
	if (route_needs_inspection(&route))
		route.inspection = &consent;
	return device_create(&route, (struct device_place){ .link_count = -1 }, request);
}
