agent_sources = []
# Linked statically and hidden, so that a target with its own copies meets no clash.
agent_dependencies = [proto_core, dl, threads,
  cc.find_library('protobuf-c', static: true),
  cc.find_library('pcre2-8', static: true),
  protobuf_c.partial_dependency(compile_args: true, includes: true),
  dependency('nanomsg').partial_dependency(compile_args: true, includes: true)]

subdir('base')
subdir('link')
subdir('callers')
subdir('trace')
subdir('ranges')
subdir('session')
subdir('python')
if have_cuda
  subdir('cuda')
endif
if opencl_headers.found()
  subdir('opencl')
endif

exports = meson.current_source_dir() / 'agent.map'
agent = shared_library('acu-agent', agent_sources,
  dependencies: agent_dependencies,
  # An assertion would end the user's program, so only a build with the tests has them.
  c_args: get_option('tests') ? [] : ['-DNDEBUG'],
  link_args: ['-Wl,--version-script=' + exports, '-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete',
    '-static-libgcc'],
  link_depends: exports,
  install: true, install_dir: agent_dir)
