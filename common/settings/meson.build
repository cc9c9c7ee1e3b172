settings_deps = [tables_dep, jansson_dep]
settings_lib = static_library('settings',
  'flags.c', 'input.c', 'keys.c', 'keys_lookup.c', 'settings.c', 'settings_json.c', 'value.c',
  'value_list.c', 'value_method.c', 'value_parse.c',
  dependencies: settings_deps)
settings_dep = declare_dependency(link_with: settings_lib, dependencies: settings_deps)
