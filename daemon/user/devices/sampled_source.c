#include "daemon/user/devices/sampled_source.h"

#include "daemon/backends/sampling.h"

bool sampled_source_open(struct sampled_source *sampled, const struct backend_setup *usable,
			 const Acu__DeviceReport *device, GError **error)
{
	sampled->backend = usable->backend;
	sampled->known = usable->backend->open_counters(usable, device, error);
	if (!sampled->known)
		return false;
	sampled->source.why_unlisted = sampled->known->why_unlisted;
	sampled->source.is_unfamiliar = sampled->known->is_unfamiliar;
	sampled->catalogue = usable->backend->sampling->open_catalogue(usable, device->chip, error);
	return sampled->catalogue != NULL;
}

void sampled_source_close(struct sampled_source *sampled)
{
	if (sampled->known)
		sampled->known->operations->destroy(sampled->known);
	if (sampled->catalogue)
		sampled->backend->sampling->close_catalogue(sampled->catalogue);
}

void sampled_source_list_stems(struct counter_source *source, GPtrArray *stems)
{
	struct counter_source *known = ((struct sampled_source *)source)->known;

	known->operations->list_stems(known, stems);
}

void sampled_source_list_suffixes(struct counter_source *source, const char *stem,
				  GPtrArray *suffixes)
{
	struct counter_source *known = ((struct sampled_source *)source)->known;

	known->operations->list_suffixes(known, stem, suffixes);
}
