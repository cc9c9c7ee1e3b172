executable('flaky-camera', 'flaky.c', dependencies: inlet_dep)
