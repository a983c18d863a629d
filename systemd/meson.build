unit_dir = 'lib/systemd/system'
configure_file(input: 'acud.service.in', output: 'acud.service', install_dir: unit_dir,
  configuration: {'acud': get_option('prefix') / get_option('bindir') / 'acud'})
install_data('acud.socket', 'acud-metrics.socket', install_dir: unit_dir)
install_data('sysusers.conf', rename: 'acud.conf', install_dir: 'lib/sysusers.d')

# install_data() would overwrite the administrator's own.
meson.add_install_script('sh', '-c', '[ -e "$DESTDIR$1" ] || install -D -m 644 "$0" "$DESTDIR$1"',
  meson.current_source_dir() / 'acud.conf', config_file)
