recipe_deps = [settings_dep]
recipe_lib = static_library('recipe',
  'compile.c', 'describe.c', 'finish.c', 'recipe.c',
  dependencies: recipe_deps)
recipe_dep = declare_dependency(link_with: recipe_lib, dependencies: recipe_deps)
