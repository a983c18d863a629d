unit_dir = 'lib/systemd/system'
configure_file(input: 'acud.service.in', output: 'acud.service', install_dir: unit_dir,
  configuration: {'acud': bin_dir / 'acud'})
install_data('acud.socket', 'acud-metrics.socket', install_dir: unit_dir)
install_data('sysusers.conf', rename: 'acud.conf', install_dir: 'lib/sysusers.d')

# install_data() would overwrite the administrator's own.
meson.add_install_script('sh', '-c', '[ -e "$DESTDIR$1" ] || install -D -m 644 "$0" "$DESTDIR$1"',
  meson.current_source_dir() / 'acud.conf', config_file)

# The package gets the back ends that this build has.
package_options = []
foreach name, found : {'cupti': have_cuda, 'opencl': opencl_headers.found(), 'bpf': have_bpf}
  package_options += '-D@0@=@1@'.format(name, found ? 'enabled' : 'disabled')
endforeach
run_target('deb', command: [files('make-deb'), meson.project_build_root(), meson.project_version(),
  cuda_root, package_options])
