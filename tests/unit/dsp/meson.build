# Written against backend.h alone: link with unit_dep, selftest_dep and any back end.
backend_test_sources = files('draw.c', 'fixture.c', 'known.c', 'test_backend.c')

test('cpu-backend', executable('test_cpu_backend', backend_test_sources,
  dependencies: [unit_dep, selftest_dep, cpu_backend_dep]), timeout: 300)
