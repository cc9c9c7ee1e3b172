text_deps = [base_dep, m_dep]
text_lib = static_library('text',
  'spelling.c', 'text.c', 'text_file.c',
  dependencies: text_deps)
text_dep = declare_dependency(link_with: text_lib, dependencies: text_deps)
