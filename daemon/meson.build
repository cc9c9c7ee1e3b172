config_lib = static_library('config', 'config.c', 'config_draft.c', 'config_syntax.c',
  dependencies: [dsp_dep, dependency('inih')])
config_dep = declare_dependency(link_with: config_lib, dependencies: [dsp_dep])

subdir('dispatch')
subdir('engine')
