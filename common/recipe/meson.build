recipe_deps = [settings_dep]
recipe_lib = static_library('recipe',
  'describe.c', 'fold.c', 'recipe.c', 'recipe_shape.c', 'resample.c', 'window.c',
  dependencies: recipe_deps)
recipe_dep = declare_dependency(link_with: recipe_lib, dependencies: recipe_deps)
