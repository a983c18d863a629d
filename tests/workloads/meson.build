script = static_library('script', 'script.c', 'script_ranges.c',
  include_directories: root_include, dependencies: [cuda_headers, dl])

kernels_cubin = custom_target(output: 'kernels.cubin', input: 'kernels.cu',
  depend_files: 'scripted.h', build_by_default: true,
  command: [nvcc, '-arch=' + get_option('test_architecture'), '-Werror=all-warnings', '-cubin',
    '-lineinfo', '@INPUT@', '-o', '@OUTPUT@'])

newer_cubin = custom_target(output: 'newer.cubin', input: 'newer_kernels.cu',
  build_by_default: true,
  command: [nvcc, '-arch=sm_120', '-Werror=all-warnings', '-cubin', '@INPUT@', '-o', '@OUTPUT@'])

# One for each way in which instructions are encoded.
foreach architecture : ['75', '80', '90', '120']
  custom_target(output: 'polling-' + architecture + '.cubin', input: 'polling_kernels.cu',
    build_by_default: true,
    command: [nvcc, '-arch=sm_' + architecture, '-Werror=all-warnings', '-cubin', '@INPUT@', '-o',
      '@OUTPUT@'])
endforeach

custom_target(output: 'nested.cubin', input: 'nested_kernels.cu', build_by_default: true,
  command: [nvcc, '-arch=sm_90', '-Werror=all-warnings', '-rdc=true', '-cubin', '@INPUT@', '-o',
    '@OUTPUT@'])

# nvcc is slow, and a sanitized agent would not load into its programs.
is_plain = get_option('b_sanitize') == 'none'
foreach program : ['accumulate', 'copies', 'synced', 'unread_graphs']
  custom_target(output: program, input: program + '.cu', depend_files: 'checks.h',
    build_by_default: is_plain,
    command: [nvcc, '-arch=' + get_option('test_architecture'), '-Werror=all-warnings', '-O2',
      '@INPUT@', '-o', '@OUTPUT@'])
endforeach

custom_target(output: 'faults', input: 'faults.cu', depend_files: 'checks.h',
  build_by_default: is_plain,
  command: [nvcc, '-arch=' + get_option('test_architecture'), '-Werror=all-warnings', '-O2',
    '-lineinfo', '@INPUT@', '-o', '@OUTPUT@'])

foreach program : ['hard-cases', 'random-program']
  custom_target(output: program, input: program.underscorify() + '.cu', depfile: program + '.d',
    build_by_default: is_plain,
    command: [nvcc, '-arch=' + get_option('test_architecture'), '-Werror=all-warnings', '-MD',
      '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@', '-L' + cuda_libraries / 'stubs', '-lcuda'])
endforeach

executable('scripted', 'scripted.c', 'scripted_sharing.c', link_with: script,
  include_directories: root_include, dependencies: [cuda_headers, driver_stub, threads])

# Python is never built with a sanitizer.
shared_library('launcher', 'launcher.c', dependencies: [cuda_headers, driver_stub],
  override_options: ['b_sanitize=none'])

executable('call-sites', 'call_sites.c', dependencies: [cuda_headers, driver_stub],
  override_options: ['optimization=0'])

executable('exits', 'exits.c', link_with: script, include_directories: root_include,
  dependencies: [cuda_headers, driver_stub])

executable('scripted-opencl', 'scripted_opencl.c', link_with: script,
  include_directories: root_include, dependencies: [opencl_headers, opencl_loader, threads])

executable('ring-pipes', 'ring.c', 'post_pipes.c', include_directories: root_include,
  dependencies: [cuda_headers, driver_stub])

executable('ring-mpi', 'ring.c', 'post_mpi.c', include_directories: root_include,
  dependencies: [cuda_headers, driver_stub, dependency('ompi-c', include_type: 'system')])

executable('descriptors', 'descriptors.c', link_with: script, include_directories: root_include,
  dependencies: [opencl_headers, opencl_loader, threads, dependency('nanomsg')])

executable('link-user', 'link_user.c', objects: agent.extract_all_objects(recursive: false),
  dependencies: agent_dependencies)

shared_module('busy', 'busy_library.c', dependencies: [cuda_headers, driver_stub],
  override_options: ['b_sanitize=none'])
