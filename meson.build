project('acu', 'c',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wformat=2', '-Wvla', language: 'c')

root_include = include_directories('.')
dl = dependency('dl')
threads = dependency('threads')
maths = cc.find_library('m')
glib = dependency('glib-2.0', version: '>=2.68', include_type: 'system')
libevent = dependency('libevent_core')
zlib = dependency('zlib')

# Only headers are taken from the toolkit. Its libraries are opened at run time.
fs = import('fs')
cuda_root = get_option('toolkit')
# pip hides the summary, so a wheel must not lose CUDA unasked.
if get_option('wheel') and get_option('cupti').allowed() and cuda_root == '/usr/local/cuda'
  cuda_root = run_command('quickstart', '--toolkit', check: true).stdout().strip()
endif
# A conda environment has them only here.
cuda_target = cuda_root / 'targets' / (
  host_machine.cpu_family() == 'aarch64' ? 'sbsa-linux' : 'x86_64-linux')
# From 13.1 on, CUPTI's headers use bool without declaring it.
cuda_arguments = ['-include', 'stdbool.h']
have_cuda = false
foreach folder : [fs.is_dir(cuda_target) ? cuda_target / 'include' : cuda_root / 'include',
    cuda_root / 'extras/CUPTI/include']
  cuda_arguments += '-isystem' + folder
  have_cuda = have_cuda or fs.is_file(folder / 'cupti_range_profiler.h')
endforeach
have_cuda = get_option('cupti').require(have_cuda,
  error_message: 'no CUPTI 12.6 or later in ' + cuda_root).allowed()
cuda_headers = declare_dependency(compile_args: cuda_arguments,
  include_directories: include_directories('proto/support/cupti_shim'))

opencl_headers = dependency('', required: false)
if cc.has_header('CL/cl_layer.h', required: get_option('opencl'))
  opencl_headers = declare_dependency(compile_args: '-DCL_TARGET_OPENCL_VERSION=300')
endif

agent_dir = get_option('libdir') / 'acu'
section_dir = get_option('datadir') / 'acu/sections'
config_file = get_option('prefix') / get_option('sysconfdir') / 'acud.conf'
subdir('sections')

config = configuration_data()
config.set_quoted('SHIPPED_SECTION_FILES', ' '.join(section_files))
config.set_quoted('ACU_VERSION', meson.project_version())
# A program finds these from the parent of its own folder, which need not be the prefix.
bin_dir = get_option('prefix') / get_option('bindir')
foreach name, folder : {'BINDIR': bin_dir, 'AGENTDIR': agent_dir, 'SECTIONDIR': section_dir}
  config.set_quoted('INSTALL_' + name, run_command('realpath', '--canonicalize-missing',
    '--no-symlinks', '--relative-to', bin_dir / '..', get_option('prefix') / folder,
    check: true).stdout().strip())
endforeach
config.set_quoted('INSTALL_CONFIG', config_file)
config.set10('HAVE_CUDA', have_cuda)
config.set10('HAVE_OPENCL', opencl_headers.found())
configure_file(output: 'config.h', configuration: config)

subdir('proto')
subdir('agent')
subdir('daemon')
subdir('client')
subdir('systemd')
subdir('docs/examples')
if get_option('tests')
  subdir('tests')
endif

summary({
  'CUDA and PPU': have_cuda ? 'yes' : 'left out: no CUPTI 12.6 or later in ' + cuda_root,
  'OpenCL': opencl_headers.found() ? 'yes' : 'left out: no CL/cl_layer.h',
}, section: 'Back ends')
