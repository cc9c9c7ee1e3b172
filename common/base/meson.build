base_lib = static_library('base', 'error.c', 'locate.c',
  include_directories: root_include, gnu_symbol_visibility: 'hidden')
base_dep = declare_dependency(link_with: base_lib, include_directories: root_include)
