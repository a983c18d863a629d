fill_in = executable('fill-in', 'main.c', dependencies: [client, manual])
custom_target(input: 'acu.1.in', output: 'acu.1', command: [fill_in, '@INPUT@'], capture: true,
  install: true, install_dir: get_option('mandir') / 'man1', install_tag: 'man')
custom_target(input: 'completion.bash.in', output: 'acu', command: [fill_in, '@INPUT@'],
  capture: true, install: true, install_dir: completion_dir)
