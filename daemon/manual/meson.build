fill_in = executable('fill-in', 'main.c', dependencies: [daemon, manual])
foreach page, folder : {'acud.8': 'man8', 'acud.conf.5': 'man5'}
  custom_target(input: page + '.in', output: page, command: [fill_in, '@INPUT@'], capture: true,
    install: true, install_dir: get_option('mandir') / folder, install_tag: 'man')
endforeach
custom_target(input: 'completion.bash.in', output: 'acud', command: [fill_in, '@INPUT@'],
  capture: true, install: true, install_dir: completion_dir)
