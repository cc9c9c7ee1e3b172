reference_deps = [recipe_dep]
# The transform touches only scratch space of its own thread, and would take most of the time in TSan.
reference_fft_lib = static_library('reference-fft', 'fft.c', dependencies: reference_deps,
  c_args: get_option('b_sanitize') == 'thread' ? ['-fno-sanitize=thread', '-O2'] : [])
reference_lib = static_library('reference',
  'bounds.c', 'codes.c', 'column.c', 'detections.c', 'fit.c', 'interval.c', 'joins.c',
  'products.c', 'results.c', 'runs.c', 'search.c',
  'transforms.c', 'reference.c', 'scene.c', 'slack.c',
  link_with: reference_fft_lib, dependencies: reference_deps)
reference_dep = declare_dependency(link_with: reference_lib, dependencies: reference_deps)
