agent_sources = files('host_memory.c', 'mappings.c',
  'device_report.c', 'exit.c', 'filter.c', 'function.c', 'launch.c', 'link.c',
  'private_thread.c', 'threads.c', 'ticker.c', 'timed_launches.c', 'transport.c',
  'ranges/injection.c', 'ranges/payloads.c', 'ranges/ranges.c',
  'handshake.c', 'monitoring/monitoring.c', 'monitoring/service.c', 'monitoring/voice.c',
  'trace/batch.c', 'trace/delivery.c', 'trace/outbox.c', 'trace/request.c', 'trace/trace.c')

# Linked statically and hidden, so that a target with its own copies meets no clash.
agent_dependencies = [proto_core, dl, threads,
  cc.find_library('protobuf-c', static: true),
  cc.find_library('pcre2-8', static: true),
  protobuf_c.partial_dependency(compile_args: true, includes: true),
  dependency('nanomsg').partial_dependency(compile_args: true, includes: true)]

if have_cuda
  agent_sources += files(
    'cuda/api.c', 'cuda/calls.c', 'cuda/context.c', 'cuda/context_route.c', 'cuda/counters.c',
    'cuda/cubin.c', 'cuda/device.c', 'cuda/device_route.c', 'cuda/flush.c',
    'cuda/gate.c', 'cuda/graph.c', 'cuda/graph_order.c', 'cuda/graph_steps.c', 'cuda/hazard.c',
    'cuda/injection.c', 'cuda/intercept.c', 'cuda/kernel.c', 'cuda/launch_call.c', 'cuda/memory.c',
    'cuda/memory_calls.c', 'cuda/mirror.c', 'cuda/modules.c', 'cuda/nodes.c', 'cuda/patch.c',
    'cuda/retirement.c', 'cuda/rival.c', 'cuda/rotation.c', 'cuda/round.c', 'cuda/sighting.c',
    'cuda/snapshot.c', 'cuda/span.c', 'cuda/span_steps.c', 'cuda/step.c', 'cuda/sweep.c',
    'cuda/cache.c', 'cuda/copy_store.c', 'cuda/exit_handler.c', 'cuda/pageable.c', 'cuda/reach.c',
    'cuda/timing.c', 'cuda/watchdog.c', 'cuda/window.c',
    'cuda/source/binaries.c', 'cuda/source/instruction_counter.c',
    'cuda/source/readings.c',
    'cuda/source/sampling_rate.c', 'cuda/source/sampling_session.c', 'cuda/source/source_passes.c',
    'cuda/source/source_route.c', 'cuda/source/stall_counters.c', 'cuda/source/warp_sampler.c',
    'cuda/trace/activity.c', 'cuda/trace/call_names.c', 'cuda/trace/tracer.c',
    'cuda/trace/work_calls.c')
  agent_dependencies += cuda_headers
endif

if opencl_headers.found()
  agent_sources += files('opencl/device.c', 'opencl/enqueue.c', 'opencl/events.c',
    'opencl/isolation.c', 'opencl/kernel.c', 'opencl/layer.c', 'opencl/queue.c', 'opencl/waits.c',
    'opencl/command_buffers.c', 'opencl/trace/buffer_runs.c', 'opencl/trace/calls.c',
    'opencl/trace/commands.c')
  agent_dependencies += opencl_headers
endif

exports = meson.current_source_dir() / 'agent.map'
agent = shared_library('acu-agent', agent_sources,
  # Otherwise link.h here would hide the system's.
  implicit_include_directories: false,
  dependencies: agent_dependencies,
  link_args: ['-Wl,--version-script=' + exports, '-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete'],
  link_depends: exports,
  install: true, install_dir: agent_dir)
