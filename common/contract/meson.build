# Without contraction, a value is rounded alike in a loop's vectors and in its tail.
# The other two flags change no result: they let square roots and comparisons vectorise.
vector_flags = ['-O3', '-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']

contract_deps = [format_dep]
contract_lib = static_library('contract',
  'accumulator.c',
  c_args: vector_flags, dependencies: contract_deps)
contract_dep = declare_dependency(link_with: contract_lib, dependencies: contract_deps)
