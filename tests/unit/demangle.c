#include "daemon/base/demangle.h"

#include <criterion/criterion.h>
#include <glib.h>

static void assert_names(const char *symbol, const char *function, const char *full)
{
	g_autofree char *actual_function = demangle_function(symbol);
	g_autofree char *actual_full = demangle_full(symbol);

	cr_assert_str_eq(actual_function, function);
	cr_assert_str_eq(actual_full, full);
}

Test(demangle, gives_both_readable_forms)
{
	assert_names("_Z3fooPfii", "foo", "foo(float*, int, int)");
	assert_names("_ZN2at12_GLOBAL__N_14walkILi4ENS_1AIfEEEEvT0_", "walk",
		     "void at::(anonymous namespace)::walk<4, at::A<float> >(at::A<float>)");
	assert_names("triton_poi_0", "triton_poi_0", "triton_poi_0");
	assert_names("_Zbroken", "_Zbroken", "_Zbroken");
	assert_names("i", "i", "i");
}

Test(demangle, takes_symbols_of_kilobytes)
{
	g_autoptr(GString) symbol = g_string_new("_ZN7cutlass6KernelI");

	for (int i = 0; i < 1000; i++)
		g_string_append(symbol, "Li128E");
	g_string_append(symbol, "EEvv");

	g_autofree char *function = demangle_function(symbol->str);
	cr_assert_str_eq(function, "Kernel");
}
