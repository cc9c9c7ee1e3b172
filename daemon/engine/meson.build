engine_dep = declare_dependency(dependencies: [dsp_dep, ipc_dep, threads_dep])
subdir('cpu')
