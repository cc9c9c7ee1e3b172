recipe_deps = [settings_dep]
recipe_lib = static_library('recipe',
  'compile.c', 'describe.c', 'described.c', 'recipe.c', 'source.c',
  link_with: static_library('finish', 'detections.c', 'extremes.c', 'finish.c',
    c_args: vector_flags, dependencies: recipe_deps),
  dependencies: recipe_deps)
recipe_dep = declare_dependency(link_with: recipe_lib, dependencies: recipe_deps)
