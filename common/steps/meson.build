steps_deps = [keys_dep, contract_dep]
steps_lib = static_library('steps',
  'average.c', 'background.c', 'bins.c', 'crop.c', 'decode.c', 'encode.c', 'fixed_pattern.c', 'normalize.c',
  'resample.c', 'scale.c', 'segment.c', 'step.c', 'transform.c', 'window.c',
  dependencies: steps_deps)
steps_dep = declare_dependency(link_with: steps_lib, dependencies: steps_deps)
