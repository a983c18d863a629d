# Stand-ins for vendor libraries. Tests find them through LD_LIBRARY_PATH; none is installed.
double_dependencies = [proto_core, cuda_headers, dl, threads]
driver_double_sources = files('driver.c', 'driver_launch.c', 'driver_memory.c', 'kernels.c')

driver_double = shared_library('cuda', driver_double_sources,
  soversion: 1, dependencies: double_dependencies)

shared_library('cupti-double', 'cupti_callbacks.c', 'cupti_profiler.c',
  link_with: driver_double, dependencies: [double_dependencies, real_cupti],
  link_args: '-Wl,-Bsymbolic', build_rpath: cupti_folder)

shared_library('cupti-without-counters', 'cupti_callbacks.c',
  link_with: driver_double, dependencies: double_dependencies)

shared_library('nvidia-ml', 'management.c', soversion: 1, dependencies: double_dependencies)
