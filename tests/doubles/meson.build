# Stand-ins for vendor libraries. Tests find them through LD_LIBRARY_PATH; none is installed.
double_dependencies = [proto_core, cuda_headers, dl, threads]
driver_double_sources = files('driver.c', 'driver_context.c', 'driver_graph.c', 'driver_launch.c',
  'driver_memory.c', 'driver_queue.c', 'driver_sharing.c', 'driver_stream.c',
  'kernels.c', 'presence.c')
cupti_core_sources = files('cupti_activity.c', 'cupti_callbacks.c', 'cupti_ownership.c')

driver_double = shared_library('cuda', driver_double_sources,
  soversion: 1, dependencies: double_dependencies)

foreach name, combiner : {'cupti-double': ['nvperf.c'], 'cupti-without-combiner': []}
  shared_library(name, cupti_core_sources, 'cupti_plans.c', 'cupti_profiler.c', 'cupti_sampler.c',
    'cupti_first_pass.c', 'cupti_sessions.c', 'cupti_source.c', combiner, link_with: driver_double,
    dependencies: [double_dependencies, real_cupti, dependency('zlib')],
    # Unlike a RUNPATH, an RPATH also serves what the real CUPTI opens.
    link_args: ['-Wl,-Bsymbolic', '-Wl,--no-as-needed', '-Wl,--disable-new-dtags'],
    build_rpath: cupti_folder)
endforeach

cupti_without_counters = shared_library('cupti-without-counters', cupti_core_sources,
  link_with: driver_double, dependencies: double_dependencies)

shared_library('cupti-release', 'cupti_release.c', dependencies: [dl, glib])

management_double_sources = files('management.c', 'presence.c')
management_double = shared_library('nvidia-ml', management_double_sources,
  soversion: 1, dependencies: [double_dependencies, glib])

shared_library('second-profiler', 'second_profiler.c', link_with: cupti_without_counters, link_args: '-Wl,-z,now',
  dependencies: cuda_headers)

shared_library('torch_cpu', 'future_python.c', override_options: ['b_sanitize=none'])

shared_library('layer', 'layer.c', dependencies: opencl_headers)

# The PPU SDK, with what its documentation lists and no more. Tests lay these out as the SDK does.
ppu_driver = shared_library('ppu-cuda', driver_double_sources,
  c_args: '-DPPU', link_args: '-Wl,-soname,libcuda.so.1', dependencies: double_dependencies)
shared_library('ppu-cupti', cupti_core_sources, 'ppu_stubs.c',
  c_args: '-DPPU', link_with: ppu_driver, dependencies: double_dependencies)
shared_library('ppu-hgml', management_double_sources,
  c_args: '-DPPU', dependencies: [double_dependencies, glib])

shared_module('shallow-dlopen', 'shallow_dlopen.c', dependencies: dl,
  include_directories: root_include, c_args: '-DCUPTI_FOLDER="@0@"'.format(cupti_folder),
  override_options: ['b_sanitize=none'])

shared_module('fatal-ptrace', 'fatal_ptrace.c', override_options: ['b_sanitize=none'])
