nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('gpu'))
has_cuda = nvcc.found()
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

# Code for one architecture also runs on the later ones of its generation, so few are needed.
gpu_targets = get_option('gpu_targets')
if gpu_targets.length() == 0
  offered = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  on_arm = host_machine.cpu_family() == 'aarch64'
  foreach target : on_arm ? ['72', '87', '90', '110'] : ['61', '75', '80', '90', '120']
    if offered.contains('sm_' + target)
      gpu_targets += target
    endif
  endforeach
endif
message('CUDA targets: ' + ', '.join(gpu_targets))

# Never -G: it is slow, and one nvcc miscompiled unpacking under it.
nvcc_flags = ['-std=c++14', '-O2', '-I@0@/..'.format(meson.current_source_dir()), '-Xfatbin=-compress-all',
  '-Xcompiler=-fPIC,-fno-exceptions']
foreach target : gpu_targets
  nvcc_flags += '-gencode=arch=compute_@0@,code=sm_@0@'.format(target)
endforeach
# The driver compiles PTX for a GPU of any other, later generation.
foreach target : gpu_targets.length() > 3 ? [gpu_targets[-2], gpu_targets[-1]] : [gpu_targets[-1]]
  nvcc_flags += '-gencode=arch=compute_@0@,code=compute_@0@'.format(target)
endforeach

cuda_kernels = []
foreach name : ['fused', 'general']
  cuda_kernels += custom_target(name + '-kernels',
    input: 'kernels' / name + '.cu', output: name + '.o', depfile: name + '.d',
    command: [nvcc, nvcc_flags, '-MMD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

# The host code alone, which the tests also link to a double of CUDA.
cuda_host_lib = static_library('cuda-host',
  'device/buffers.c', 'device/device.c', 'device/faults.c',
  'measure/data.c', 'measure/link.c', 'measure/measure.c', 'measure/resident.c',
  'measure/timing.c', 'measure/transforms.c',
  'plan/fused.c', 'plan/planner.c', 'plan/tables.c', 'plan/tile.c',
  'run/launch.c', 'run/part.c', 'run/transfer.c',
  c_args: '-DGPU_TARGETS="@0@"'.format(','.join(gpu_targets)),
  dependencies: [cuda_headers_dep, recipe_dep])
cuda_host_dep = declare_dependency(
  link_with: cuda_host_lib, dependencies: [cuda_headers_dep, recipe_dep, m_dep, threads_dep])

cuda_backend_dep = declare_dependency(
  sources: cuda_kernels,
  dependencies: [
    cuda_host_dep,
    cc.find_library('cufft', dirs: toolkit_libs),
    cc.find_library('cudart_static', dirs: toolkit_libs),
    cc.find_library('dl'),
    rt_dep,
  ],
  link_args: '-lstdc++')
cuda_rpath = ':'.join(toolkit_libs)

libexec_programs += executable('sigpipe-engine-cuda', dependencies: [engine_dep, cuda_backend_dep],
  build_rpath: cuda_rpath, install_rpath: cuda_rpath,
  install: true, install_dir: engine_install_dir)
