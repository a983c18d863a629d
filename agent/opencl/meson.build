agent_sources += files(
  'call.c', 'command_buffers.c', 'commands.c', 'device.c', 'enqueue.c', 'handles.c', 'isolation.c',
  'kernel.c', 'layer.c', 'queue.c', 'session.c', 'traced_calls.c')
agent_dependencies += opencl_headers
