cli_deps = [reference_dep, ipc_dep, client_dep, threads_dep]
cli_lib = static_library('cli',
  'args.c', 'capture.c', 'control.c', 'private_daemon.c', 'progress.c', 'prometheus.c',
  'say.c', 'section.c', 'stop.c', 'tool.c',
  dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
