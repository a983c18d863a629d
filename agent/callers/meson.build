agent_sources += files(
  'callers.c', 'caller_table.c', 'description.c', 'module_names.c', 'native_stack.c',
  'operators.c', 'python_objects.c', 'python_stack.c', 'torch.c')
