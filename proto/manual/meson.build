# For the programs that make manual pages and completion during the build. Nothing installed has it.
manual = declare_dependency(dependencies: proto,
  link_with: static_library('manual', 'roff.c', 'template.c', dependencies: proto))

completion_dir = get_option('datadir') / 'bash-completion/completions'
