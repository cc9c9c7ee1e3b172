cli_deps = [reference_dep, ipc_dep, client_dep, threads_dep]
cli_lib = static_library('cli',
  'args.c', 'config_recipe.c', 'control.c', 'messages.c', 'private_daemon.c',
  'section.c', 'stop.c', 'subprocess.c', 'tool.c',
  dependencies: cli_deps)
cli_dep = declare_dependency(link_with: cli_lib, dependencies: cli_deps)
