# Each test file defines test_suite() and becomes one program.
unit_dep = declare_dependency(
  sources: files('main.c'), dependencies: dependency('check'), include_directories: root_include)

# TSan can find nothing in a test of one thread, so its build leaves those out.
only_threaded = get_option('b_sanitize') == 'thread'

subdir('ipc')
subdir('dsp')
subdir('ctl')
if not only_threaded
  subdir('settings')
  subdir('dispatch')
  subdir('cuda')
endif
