# Each test file defines test_suite() and becomes one program.
unit_dep = declare_dependency(
  sources: files('main.c'), dependencies: dependency('check'), include_directories: root_include)

subdir('ipc')
subdir('settings')
subdir('dsp')
subdir('dispatch')
subdir('cuda')
subdir('ctl')
