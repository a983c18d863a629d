# A wheel holds only what has this tag. Its files lie in the environment as in any other prefix.
python = import('python').find_installation(pure: true)
python.install_sources(python_modules, install_tag: 'wheel')
python.install_sources(python_package, subdir: 'acu', install_tag: 'wheel')
install_subdir(meson.project_source_root() / 'sections', exclude_files: 'meson.build',
  install_dir: get_option('datadir') / 'share/acu', install_tag: 'wheel')

custom_target('wheel', input: [acu, acud, agent], output: ['acu', 'acud', 'libexec'],
  command: [find_program('lay-out'), '@INPUT@', '@OUTDIR@'], depend_files: 'copy-libraries',
  install: true, install_dir: [get_option('bindir'), get_option('bindir'), false],
  install_tag: 'wheel')
install_subdir(meson.current_build_dir() / 'libexec', install_dir: get_option('datadir'),
  install_tag: 'wheel')
