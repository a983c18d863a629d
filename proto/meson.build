protoc = find_program('protoc-c')
protobuf_c = dependency('libprotobuf-c')
pcre2 = dependency('libpcre2-8')

schemas = ['code', 'filter', 'sections', 'trace', 'job', 'report', 'conditions', 'doctor', 'sampling', 'service',
  'session', 'agent', 'supervisor', 'monitoring', 'decoding']
schema_files = []
generated = []
foreach schema : schemas
  schema_files += 'schemas' / schema + '.proto'
  generated += [schema + '.pb-c.h', schema + '.pb-c.c']
endforeach
schema_code = custom_target('schemas', input: schema_files, output: generated,
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@/schemas', '--c_out=@OUTDIR@', '@INPUT@'])
schema_headers = []
foreach index : range(0, generated.length(), 2)
  schema_headers += schema_code[index]
endforeach

# What the agent may link: libc, protobuf-c and PCRE2, nothing else.
proto_core = declare_dependency(
  sources: schema_headers,
  include_directories: [root_include, include_directories('.')],
  link_with: static_library('proto-core', schema_code, 'attach_socket.c', 'frame.c',
    'fd_passing.c', 'message.c', 'service_socket.c',
    'filter/launch_filter.c',
    'filter/pattern.c', 'filter/range_match.c',
    'support/job.c', 'support/library.c', 'support/rank.c',
    include_directories: root_include, pic: true,
    dependencies: protobuf_c.partial_dependency(compile_args: true, includes: true)))

proto_dependencies = [proto_core, protobuf_c, pcre2, glib, libevent, maths, dl,
  dependency('icu-i18n'), dependency('icu-uc')]
proto = declare_dependency(
  dependencies: proto_dependencies,
  link_with: static_library('proto',
    'channel.c', 'manual/option.c', 'support/failure.c', 'support/layout.c', 'support/spawn.c',
    'support/prefixes.c', 'support/session_folder.c', 'support/temporary.c', 'text/expression.c',
    'text/nearest.c', 'text/printable.c', 'text/text_file.c', 'text/text_format.c',
    dependencies: proto_dependencies))

subdir('manual')
