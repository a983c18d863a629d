# Other compilers have no libFuzzer, but still compile the targets, so that clang-tidy sees them.
foreach name : ['expressions', 'report', 'text_format']
  if cc.get_id() == 'clang'
    executable(name, name + '.c', dependencies: client, link_args: '-fsanitize=fuzzer')
  else
    static_library(name, name + '.c', dependencies: client)
  endif
endforeach
