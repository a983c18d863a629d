/* The releases of CUDA that CUPTI and the driver belong to, numbered as the driver does: 12080. */
#pragma once

#define RELEASE_OLDEST 12060
/* The last whose catalogues the shipped definitions have been checked against. */
#define RELEASE_NEWEST 13020

#define RELEASE_FORMAT "%d.%d"
#define RELEASE_PARTS(release) (release) / 1000, (release) % 1000 / 10

/* From cuptiGetVersion(). 0 for one that is older than RELEASE_OLDEST. */
static inline int cupti_release_of(unsigned interface)
{
	/* These were counted up, one for each release from 12.6 and two for 12.9. */
	if (interface < 24)
		return 0;
	if (interface < 130000)
		return interface < 27 ? RELEASE_OLDEST + 10 * ((int)interface - 24) : 12090;
	return (int)(interface / 10000 * 1000 + interface / 100 % 100 * 10);
}
