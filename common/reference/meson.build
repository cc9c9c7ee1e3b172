reference_deps = [recipe_dep]
reference_lib = static_library('reference',
  'bounds.c', 'codes.c', 'fft.c', 'reference.c', 'slack.c',
  dependencies: reference_deps)
reference_dep = declare_dependency(link_with: reference_lib, dependencies: reference_deps)
