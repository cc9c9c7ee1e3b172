dsp_lib = static_library('dsp',
  'describe.c', 'recipe.c', 'recipe_shape.c', 'resample.c', 'window.c',
  'fold.c', 'reference.c', 'reference_bounds.c', 'reference_codes.c', 'reference_fft.c',
  dependencies: [settings_dep])
dsp_dep = declare_dependency(link_with: dsp_lib, dependencies: [settings_dep])
