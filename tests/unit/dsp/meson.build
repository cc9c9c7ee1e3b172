# Written against backend.h alone: link with unit_dep, selftest_dep and any back end.
backend_test_sources = files(
  'accuracy.c', 'draw.c', 'draw_extremes.c', 'fixture.c', 'known.c', 'promise.c', 'test_backend.c')

dsp_test_deps = [unit_dep, selftest_dep, cpu_backend_dep]
test('cpu-backend', executable('test_cpu_backend', backend_test_sources, 'variants.c',
  link_args: '-Wl,--wrap=backend_plan', dependencies: dsp_test_deps), timeout: 300,
  suite: 'one-thread')
test('cpu', executable('test_cpu', 'draw.c', 'fixture.c', 'test_cpu.c', dependencies: dsp_test_deps),
  timeout: 300)
test('fold', executable('test_fold', 'fixture.c', 'test_fold.c', dependencies: dsp_test_deps))
test('selftest', executable('test_selftest', 'fixture.c', 'test_selftest.c',
  link_args: '-Wl,--wrap=backend_run', dependencies: dsp_test_deps), timeout: 300)
test('selftest-gain', executable('test_selftest_gain', 'fixture.c', 'test_selftest_gain.c',
  link_args: '-Wl,--wrap=backend_run', dependencies: dsp_test_deps), timeout: 300, suite: 'long')
test('live-check', executable('test_live_check', 'draw.c', 'fixture.c', 'test_live_check.c',
  link_args: '-Wl,--wrap=backend_run', dependencies: dsp_test_deps), timeout: 300)
