agent_sources += files(
  'api.c', 'cache.c', 'calls.c', 'context.c', 'context_route.c', 'copy_store.c', 'counters.c',
  'cubin.c', 'device.c', 'device_route.c', 'exit_handler.c', 'flush.c', 'gate.c', 'graph.c',
  'graph_order.c', 'graph_steps.c', 'hazard.c', 'injection.c', 'intercept.c', 'kernel.c',
  'launch_call.c', 'memory.c', 'memory_calls.c', 'mirror.c', 'modules.c', 'nodes.c', 'pageable.c',
  'patch.c', 'reach.c', 'retirement.c', 'rival.c', 'rotation.c', 'round.c', 'sighting.c',
  'snapshot.c', 'span.c', 'span_steps.c', 'step.c', 'sweep.c', 'timing.c', 'watchdog.c', 'window.c',
  'source/binaries.c', 'source/instruction_counter.c', 'source/readings.c',
  'source/sampling_rate.c', 'source/sampling_session.c', 'source/source_passes.c',
  'source/source_route.c', 'source/stall_counters.c', 'source/warp_sampler.c', 'trace/activity.c',
  'trace/call_names.c', 'trace/tracer.c', 'trace/work_calls.c')
agent_dependencies += cuda_headers
