#include "client/analysis/profile/kernel_key.h"

#include <inttypes.h>

G_STATIC_ASSERT(sizeof(struct launch_shape) == 8 * sizeof(uint64_t) + 4 * sizeof(uint32_t));

static uint32_t copy_extents(uint64_t copy[3], const uint64_t *extents, size_t count)
{
	if (count != 3)
		return 0;
	memcpy(copy, extents, count * sizeof(*extents));
	return count;
}

struct launch_shape launch_shape_of_kernel(const Acu__Kernel *kernel)
{
	struct launch_shape shape = { .unit = kernel->unit,
				      .kernel_count = kernel->kernel_count,
				      .variant = kernel->variant,
				      .thread_count = kernel->thread_count };

	shape.n_grid = copy_extents(shape.grid, kernel->grid, kernel->n_grid);
	shape.n_block = copy_extents(shape.block, kernel->block, kernel->n_block);
	return shape;
}

/* A filter can pick launches only by both, so one alone is no shape. */
struct launch_shape launch_shape_of_site(const Acu__TraceSite *site)
{
	struct launch_shape shape = { .unit = ACU__UNIT__KERNEL,
				      .variant = site->variant,
				      .thread_count = site->thread_count };

	if (site->n_grid == site->n_block) {
		shape.n_grid = copy_extents(shape.grid, site->grid, site->n_grid);
		shape.n_block = copy_extents(shape.block, site->block, site->n_block);
	}
	return shape;
}

char *launch_shape_format(const struct launch_shape *shape, char text[FORMATTED_BYTES])
{
	char block[FORMATTED_BYTES];

	g_strlcat(format_shape(shape->grid, shape->n_grid, text), "x", FORMATTED_BYTES);
	g_strlcat(text, format_shape(shape->block, shape->n_block, block), FORMATTED_BYTES);
	return text;
}

char *launch_shape_describe(const struct launch_shape *shape, char text[FORMATTED_BYTES])
{
	char variant[FORMATTED_BYTES];

	if (shape->unit != ACU__UNIT__KERNEL)
		return format_workload(shape->unit, shape->kernel_count, text);
	g_snprintf(variant, sizeof(variant), ", variant %" PRIu64, shape->variant + 1);
	if (shape->thread_count)
		g_snprintf(text, FORMATTED_BYTES, "%" PRIu64 " thread%s", shape->thread_count,
			   shape->thread_count == 1 ? "" : "s");
	else
		launch_shape_format(shape, text);
	g_strlcat(text, shape->variant ? variant : "", FORMATTED_BYTES);
	return text;
}

GBytes *kernel_key_create(const Acu__Function *function, struct launch_shape shape)
{
	size_t name_bytes = strlen(function->mangled) + 1;
	struct kernel_key *key = g_malloc(sizeof(*key) + name_bytes);

	key->shape = shape;
	memcpy(key->mangled, function->mangled, name_bytes);
	return g_bytes_new_take(key, sizeof(*key) + name_bytes);
}
