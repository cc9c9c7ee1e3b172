# Every build compiles the targets, so that they keep up with the code. scripts/fuzz links them.
fuzz_targets = {
  'attach': [],
  'control': ['-Wl,--wrap=dispatcher_call', '-Wl,--wrap=changes_submit'],
  'settings': ['-Wl,--wrap=table_load', '-Wl,--wrap=access'],
  'source': [],
  'table': [],
}
fuzz_deps = [daemon_dep, ctl_dep]
fuzz_support = static_library('fuzz-support', 'support.c', dependencies: fuzz_deps)

foreach name, wraps : fuzz_targets
  target = static_library('fuzz-' + name, name + '.c', dependencies: fuzz_deps)
  if cc.get_id() == 'clang'
    executable('fuzz-' + name, link_whole: [target, fuzz_support], dependencies: fuzz_deps,
      link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=encode_compile'] + wraps, build_by_default: false)
  endif
endforeach
