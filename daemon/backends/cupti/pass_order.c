#include "daemon/backends/cupti/pass_order.h"

#include "proto/support/macros.h"

/* The most telling first. */
static const char *const essentials[] = {
	"^(gpu__time_duration|(gpc|sm)__cycles_elapsed|dram__bytes(_op)?(_read|_write)?)\\.",
	"^(sm__cycles_active|sm__warps_active|sm(sp)?__inst_executed)\\.",
	"^sm__pipe_tensor_cycles_active\\.",
	"^gpu__dram_throughput\\.",
	"^lts__t_sectors\\.",
};

static bool fits_one_pass(struct cupti_host *host, const GPtrArray *names)
{
	return cupti_host_plan(host, (const char *const *)names->pdata, names->len, NULL) &&
	       host->passes == 1;
}

void pass_order_add_essentials(struct cupti_host *host, const char *const *names, size_t count,
			       GPtrArray *ordered)
{
	for (size_t kind = 0; kind < COUNT_OF(essentials); kind++) {
		g_autoptr(GRegex) pattern = g_regex_new(essentials[kind], 0, 0, NULL);
		guint before = ordered->len;

		for (size_t i = 0; i < count; i++)
			if (g_regex_match(pattern, names[i], 0, NULL))
				g_ptr_array_add(ordered, (char *)names[i]);
		if (ordered->len > before && !fits_one_pass(host, ordered))
			g_ptr_array_set_size(ordered, (int)before);
	}
}

/*
 * A launch takes another time in each pass. These ratios are often near their limit, so they go
 * early, while one pass has room for all their parts.
 */
static bool goes_early(const char *name)
{
	return strstr(name, "__warps_active.") || strstr(name, "_hit_rate.");
}

void pass_order_add_rest(const char *const *names, size_t count, size_t first_count,
			 GPtrArray *ordered)
{
	for (int is_early = true; is_early >= false; is_early--) {
		for (size_t i = 0; i < count; i++) {
			guint place = G_MAXUINT;

			if (first_count)
				g_ptr_array_find(ordered, names[i], &place);
			if (goes_early(names[i]) == is_early && place >= first_count)
				g_ptr_array_add(ordered, (char *)names[i]);
		}
	}
}
