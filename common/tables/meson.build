tables_deps = [format_dep]
tables_lib = static_library('tables', 'cells.c', 'grid.c', 'marks.c', 'remarks.c', 'sheet.c', 'table_file.c', 'table_text.c',
  dependencies: tables_deps)
tables_dep = declare_dependency(link_with: tables_lib, dependencies: tables_deps)
