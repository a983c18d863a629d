libbpf = dependency('libbpf', version: '>=1.1', required: get_option('bpf'), include_type: 'system')
clang = find_program('clang', required: get_option('bpf'))
bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: get_option('bpf'))
have_bpf = libbpf.found() and clang.found() and bpftool.found()
# Some distributions' bpftool is a script that fails unless the running kernel's package is there.
have_bpf = have_bpf and get_option('bpf').require(
  run_command(bpftool, 'version', check: false).returncode() == 0,
  error_message: 'bpftool does not run').allowed()
summary('BPF', have_bpf ? 'yes' : 'left out: needs libbpf 1.1, clang and bpftool',
  section: 'Daemon')

if not have_bpf
  daemon_sources += files('no_probes.c')
  subdir_done()
endif

multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
programs = custom_target(input: 'kernel/probes.bpf.c', output: 'probes.bpf.o', depfile: 'probes.d',
  command: [clang, '--target=bpf', '-O2', '-g', '-Wall', '-Werror', '-MD', '-MF', '@DEPFILE@',
    '-I', meson.project_source_root(), '-idirafter', '/usr/include' / multiarch,
    '-c', '@INPUT@', '-o', '@OUTPUT@'])
skeleton = custom_target(input: programs, output: 'probes.skeleton.h', capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@'])
daemon_sources += [files('probes.c'), skeleton]
daemon_dependencies += libbpf

# Never built. It gives these two the entries in compile_commands.json that clang-tidy needs.
static_library('for-clang-tidy', 'kernel/probes.bpf.c', 'no_probes.c', dependencies: proto,
  build_by_default: false)
