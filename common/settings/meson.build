settings_lib = static_library('settings',
  'flags.c', 'format.c', 'input.c', 'keys.c', 'keys_lookup.c', 'npy.c', 'settings.c',
  'settings_json.c', 'sheet.c', 'sheet_cells.c', 'sheet_columns.c', 'spelling.c', 'table.c',
  'table_npy.c', 'table_text.c', 'text.c', 'text_file.c', 'value.c', 'value_list.c',
  'value_method.c', 'value_parse.c',
  dependencies: [base_dep, jansson_dep, m_dep])
settings_dep = declare_dependency(
  link_with: settings_lib, dependencies: [base_dep, jansson_dep, m_dep])
