tables_deps = [format_dep]
tables_lib = static_library('tables',
  'sheet.c', 'sheet_cells.c', 'sheet_columns.c', 'table.c', 'table_npy.c', 'table_text.c',
  dependencies: tables_deps)
tables_dep = declare_dependency(link_with: tables_lib, dependencies: tables_deps)
