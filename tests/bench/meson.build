shared_module('stock-replay', 'stock_replay.c', include_directories: root_include,
  dependencies: [cuda_headers, real_cupti, driver_stub, threads], build_rpath: cupti_folder)

shared_module('cupti-floor', 'cupti_floor.c', include_directories: root_include,
  dependencies: [cuda_headers, real_cupti], build_rpath: cupti_folder)

shared_module('trace-floor', 'trace_floor.c', include_directories: root_include,
  dependencies: [cuda_headers, real_cupti], build_rpath: cupti_folder)
