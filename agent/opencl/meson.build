agent_sources += files(
  'command_buffers.c', 'device.c', 'enqueue.c', 'events.c', 'isolation.c', 'kernel.c', 'layer.c',
  'queue.c', 'waits.c', 'trace/buffer_runs.c', 'trace/calls.c', 'trace/commands.c')
agent_dependencies += opencl_headers
