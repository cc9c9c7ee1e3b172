selftest_lib = static_library('selftest', 'selftest.c', 'selftest_signal.c', dependencies: dsp_dep)
selftest_dep = declare_dependency(link_with: selftest_lib, dependencies: dsp_dep)

engine_dep = declare_dependency(dependencies: [dsp_dep, ipc_dep, threads_dep])
subdir('cpu')
