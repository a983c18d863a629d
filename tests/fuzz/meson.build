targets = {
  'binary': daemon,
  'configuration': daemon,
  'expressions': client,
  'frames': proto,
  'supervisor': daemon,
  'report': client,
  'sampler': daemon,
  'rules': client,
  'text_format': client,
  'worker': daemon,
}

# Other compilers have no libFuzzer, but still compile the targets, so that clang-tidy sees them.
foreach name, code : targets
  if cc.get_id() == 'clang'
    executable(name, name + '.c', 'composer.c', dependencies: code,
      link_args: '-fsanitize=fuzzer')
  else
    static_library(name, name + '.c', 'composer.c', dependencies: code)
  endif
endforeach
