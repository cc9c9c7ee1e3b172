nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('gpu'))
has_cuda = nvcc.found()
nvcc_program_dep = dependency('', required: false)
if not has_cuda
  subdir_done()
endif

# nvcc may be a link into its toolkit. Debian's keeps headers and libraries in the usual places.
nvcc_file = run_command('readlink', '-f', nvcc.path(), check: true).stdout().strip()
toolkit = run_command('dirname', nvcc_file, check: true).stdout().strip() / '..'
toolkit = run_command('readlink', '-f', toolkit, check: true).stdout().strip()
toolkit_libs = toolkit == '/usr' ? [] : [toolkit / 'lib64', toolkit / 'lib']
cuda_headers_dep = declare_dependency(
  compile_args: toolkit == '/usr' ? [] : ['-isystem', toolkit / 'include'])

# What objects from nvcc link with. The engine has none, so nvcc may well refuse this system's compiler.
if not meson.is_cross_build() and run_command(nvcc, '-E', '-x', 'cu', '/dev/null', '-o', meson.current_build_dir() / 'empty.ii',
    check: false).returncode() == 0
  nvcc_program_dep = declare_dependency(link_args: '-lstdc++',
    dependencies: [cc.find_library('cudart_static', dirs: toolkit_libs), cc.find_library('dl'), rt_dep,
      threads_dep])
endif

# The engine compiles its kernels for each recipe, so it carries their source.
kernel_source = custom_target('kernel-source',
  input: 'kernels/kernels.cu', output: 'kernel_source.c', depfile: 'kernel_source.d',
  command: [find_program('compile/flatten.py'), meson.current_source_dir() / '..', '@INPUT@',
    '@OUTPUT@', '@DEPFILE@'])

# The host code alone, which the tests also link to a double of CUDA.
cuda_host_lib = static_library('cuda-host',
  'compile/cache.c', 'compile/compiler.c', 'compile/libraries.c', kernel_source,
  'device/buffers.c', 'device/device.c', 'device/faults.c', 'device/module.c', 'device/slots.c',
  'measure/data.c', 'measure/link.c', 'measure/measure.c', 'measure/resident.c',
  'measure/timing.c', 'measure/transforms.c',
  'plan/band_lanes.c', 'plan/bank.c', 'plan/cufft_plans.c', 'plan/filter.c', 'plan/frame_plan.c',
  'plan/frame_shape.c', 'plan/fused.c',
  'plan/levels.c', 'plan/passes.c', 'plan/planner.c', 'plan/shape.c', 'plan/tables.c', 'plan/tile.c',
  'run/frame_stage.c', 'run/launch.c', 'run/line_stage.c', 'run/part.c', 'run/results.c',
  'run/slices.c', 'run/transfer.c',
  dependencies: [cuda_headers_dep, reference_dep])
cuda_host_dep = declare_dependency(
  link_with: cuda_host_lib,
  dependencies: [cuda_headers_dep, reference_dep, cc.find_library('dl'), m_dep, threads_dep])

cuda_backend_dep = declare_dependency(
  dependencies: [
    cuda_host_dep,
    cc.find_library('cudart_static', dirs: toolkit_libs),
    rt_dep,
  ],
  link_args: '-lstdc++')
cuda_rpath = ':'.join(toolkit_libs)

libexec_programs += executable('sigpipe-engine-cuda', dependencies: [engine_dep, cuda_backend_dep],
  build_rpath: cuda_rpath, install_rpath: cuda_rpath,
  install: true, install_dir: engine_install_dir)
