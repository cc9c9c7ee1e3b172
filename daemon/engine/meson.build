selftest_lib = static_library('selftest',
  'live_check.c', 'live_choice.c', 'live_sample.c', 'private_part.c', 'selftest.c', 'selftest_job.c',
  'selftest_signal.c', 'selftest_size.c', 'selftest_tone.c',
  dependencies: reference_dep)
selftest_dep = declare_dependency(link_with: selftest_lib, dependencies: reference_dep)

# An engine program is this and one back end.
engine_dep = declare_dependency(sources: files('checker.c', 'main.c', 'serve.c', 'workers.c'),
  dependencies: [selftest_dep, ipc_dep, threads_dep])
engine_install_dir = 'libexec/sigpipe'
subdir('cpu')
