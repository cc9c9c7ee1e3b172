dsp_lib = static_library('dsp',
  'describe.c', 'recipe.c', 'recipe_shape.c', 'resample.c', 'window.c',
  'fold.c', dependencies: [settings_dep])
dsp_dep = declare_dependency(link_with: dsp_lib, dependencies: [settings_dep])
