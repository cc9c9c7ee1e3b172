keys_deps = [tables_dep, jansson_dep]
keys_lib = static_library('keys',
  'key.c', 'list.c', 'method.c', 'number.c', 'parse.c', 'synonyms.c', 'value.c',
  dependencies: keys_deps)
keys_dep = declare_dependency(link_with: keys_lib, dependencies: keys_deps)
