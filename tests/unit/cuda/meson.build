if not has_cuda
  subdir_done()
endif

rig_lib = static_library('cuda-rig', 'rig.c', dependencies: [dependency('check'), cuda_host_dep])
on_double = [unit_dep, selftest_dep, double_backend_dep]
on_gpu = [unit_dep, selftest_dep, cuda_backend_dep]

on_both = {'backend': backend_test_sources, 'paths': 'test_paths.c'}

foreach name, sources : on_both + {'costs': 'test_costs.c', 'faults': 'test_faults.c',
    'measure': 'test_measure.c'}
  test('cuda-' + name, executable('test_cuda_' + name, sources,
    link_with: rig_lib, dependencies: on_double), timeout: 300)
endforeach

foreach name, sources : on_both + {'sizes': 'test_sizes.c'}
  test('gpu-' + name, executable('test_gpu_' + name, sources, 'needs_gpu.c',
    link_with: rig_lib, dependencies: on_gpu, build_rpath: cuda_rpath), timeout: 1200)
endforeach

test('gpu-integrated', executable('test_gpu_integrated',
  backend_test_sources, 'integrated.c', 'needs_gpu.c',
  link_args: '-Wl,--wrap=cudaGetDeviceProperties,--wrap=cudaGetDeviceProperties_v2',
  link_with: rig_lib, dependencies: on_gpu, build_rpath: cuda_rpath), timeout: 1200)
