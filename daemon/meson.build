daemon_sources = files(
  'backends/backend.c',
  'metrics/bounds.c',
  'metrics/evaluator.c', 'metrics/launch_metrics.c', 'metrics/resolver.c', 'metrics/suggestion.c',
  'child.c', 'credentials.c', 'kernel_totals.c', 'option_table.c', 'session_folder.c',
  'passes/kept_tally.c', 'passes/merge.c', 'passes/rotation.c', 'passes/runs.c', 'passes/spill.c')
daemon_dependencies = [proto, cc.find_library('iberty', has_headers: 'libiberty/ansidecl.h')]
foreach folder : ['bpf', 'clocks', 'decoder', 'doctor', 'exporter', 'monitor', 'monitoring',
  'sampler', 'source', 'telemetry', 'watch', 'worker']
  subdir(folder)
endforeach

if have_cuda
  daemon_sources += files(
    'backends/cuda/combiner.c', 'backends/cuda/cuda.c', 'backends/cuda/cupti_chips.c',
    'backends/cuda/cupti_counters.c', 'backends/cuda/cupti_host.c',
    'backends/cuda/cupti_sampling.c', 'backends/cuda/managed_gpu.c', 'backends/cuda/management.c',
    'backends/cuda/sample_plan.c', 'backends/cuda/counter_trial.c', 'backends/cuda/cuda_checks.c',
    'backends/cuda/binary.c', 'backends/cuda/cuda_code.c', 'backends/cuda/disassembly.c',
    'backends/cuda/gpu_gauges.c', 'backends/cuda/line_table.c',
    'backends/ppu/ppu.c')
  daemon_dependencies += [cuda_headers, dependency('libelf')]
endif

if opencl_headers.found()
  daemon_sources += files('backends/opencl/cpu_counters.c', 'backends/opencl/opencl.c',
    'backends/opencl/opencl_checks.c', 'backends/opencl/thread_counts.c')
endif

daemon = declare_dependency(dependencies: daemon_dependencies,
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies))
acud = executable('acud', 'main.c', dependencies: daemon, install: true)
subdir('manual')
