contract_deps = [format_dep]
contract_lib = static_library('contract',
  'accumulator.c',
  dependencies: contract_deps)
contract_dep = declare_dependency(link_with: contract_lib, dependencies: contract_deps)
