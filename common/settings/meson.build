settings_deps = [steps_dep]
settings_lib = static_library('settings',
  'draft.c', 'flags.c', 'input.c', 'keys.c', 'keys_lookup.c', 'settings.c', 'settings_json.c',
  dependencies: settings_deps)
settings_dep = declare_dependency(link_with: settings_lib, dependencies: settings_deps)
