# For every process of acud.
daemon_sources = files('option_table.c', 'base/cgroup.c', 'base/kernel_file.c', 'base/zero_pages.c',
  'base/credentials.c', 'base/demangle.c', 'base/helper.c',
  'base/kernel_totals.c', 'base/node_lock.c', 'base/process.c',
  'backends/backend.c', 'backends/findings.c', 'backends/meter.c')
daemon_dependencies = [proto, cc.find_library('iberty', has_headers: 'libiberty/ansidecl.h'),
  dependency('libevent_extra'), dependency('libsystemd')]

# The processes that keep acud's own rights: the supervisor, the samplers and the clocks' keeper.
daemon_sources += files('root/log.c', 'root/supervisor/listener.c',
  'root/supervisor/monitoring.c', 'root/supervisor/requests.c', 'root/supervisor/supervisor.c',
  'root/supervisor/admission.c', 'root/supervisor/status.c', 'root/supervisor/unit.c',
  'root/supervisor/predecessors.c',
  'root/supervisor/workers.c', 'root/totals/card_sampler.c', 'root/totals/dispatch_table.c',
  'root/totals/profile_check.c', 'root/totals/totals.c', 'root/config/access_list.c',
  'root/config/config.c', 'root/config/counter_profile.c', 'root/config/endpoint.c',
  'root/config/setting_table.c', 'root/counters/lease.c', 'root/counters/sampler_link.c',
  'root/counters/samplers.c', 'root/clocks/clocks.c', 'root/clocks/journal.c',
  'root/watch/guard.c', 'root/watch/notifier.c',
  'root/watch/occupancy.c', 'root/watch/owners.c', 'root/watch/watch.c', 'root/sampler/sampler.c')
subdir('root/bpf')

# The processes with a user's rights: the workers, and the helpers that acu starts.
daemon_sources += files('user/worker/agent_listener.c', 'user/worker/agent_records.c',
  'user/worker/catalogue.c', 'user/worker/conditions.c',
  'user/worker/dispatch_counts.c', 'user/worker/peer.c',
  'user/worker/peer_devices.c', 'user/worker/peer_launches.c',
  'user/worker/confinement.c', 'user/worker/peer_lease.c', 'user/worker/suspension.c',
  'user/worker/relay.c', 'user/worker/live.c', 'user/live/alignment.c', 'user/live/attribution.c',
  'user/live/estimates.c', 'user/live/join.c',
  'user/live/tracks.c', 'user/devices/live_counters.c',
  'user/worker/shutdown.c', 'user/worker/telemetry.c',
  'user/worker/worker.c', 'user/helpers/decoder.c', 'user/helpers/device_count.c',
  'user/helpers/doctor.c',
  'user/queries/queries.c', 'user/passes/intake.c', 'user/passes/merge.c', 'user/passes/rotation.c',
  'user/passes/kept_launch.c', 'user/passes/lenders.c', 'user/passes/skipped_repeats.c',
  'user/passes/repeats.c', 'user/passes/runs.c', 'user/passes/source_values.c', 'user/passes/spill.c',
  'user/passes/held_launches.c', 'user/passes/window.c',
  'user/session/filter_stats.c', 'user/session/last_launches.c',
  'user/session/recorder.c',
  'user/session/session.c', 'user/session/source_counters.c', 'user/devices/device.c',
  'user/devices/platform.c', 'user/devices/sampled_counters.c',
  'user/devices/sampled_source.c', 'user/devices/series_plan.c',
  'user/session/series.c', 'user/metrics/evaluator.c',
  'user/metrics/launch_metrics.c', 'user/metrics/resolver.c', 'user/metrics/suggestion.c')

# The exporter, which has an account of its own.
daemon_sources += files('exporter/device_metrics.c', 'exporter/exporter.c', 'exporter/exposition.c',
  'exporter/server.c', 'exporter/service_metrics.c')

if have_cuda
  daemon_sources += files('backends/cuda/cuda.c', 'backends/cuda/cuda_checks.c',
    'backends/cuda/counter_trial.c', 'backends/cuda/cupti_search.c',
    'backends/ppu/ppu.c', 'backends/cubin/binary.c', 'backends/cubin/cuda_code.c',
    'backends/cubin/disassembly.c', 'backends/cubin/line_table.c', 'backends/cupti/combiner.c',
    'backends/cupti/bursts.c', 'backends/cupti/fast_counters.c', 'backends/cupti/pass_order.c',
    'backends/cupti/cupti_counters.c', 'backends/cupti/cupti_host.c',
    'backends/cupti/cupti_sampling.c', 'backends/cupti/launch_samples.c',
    'backends/cupti/sample_plan.c',
    'backends/nvml/managed_gpu.c', 'backends/nvml/management.c')
  daemon_dependencies += [cuda_headers, dependency('libelf')]
endif

if opencl_headers.found()
  daemon_sources += files('backends/opencl/cpu_counters.c', 'backends/opencl/opencl.c')
endif

daemon = declare_dependency(dependencies: daemon_dependencies,
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies))
acud = executable('acud', 'main.c', dependencies: daemon, install: true)
subdir('manual')
