subdir('dispatch')
subdir('engine')

config_lib = static_library('config',
  'config.c', 'config_draft.c', 'config_edit.c', 'config_syntax.c', 'rings_plan.c',
  dependencies: [dispatch_dep, dependency('inih')])
config_dep = declare_dependency(link_with: config_lib, dependencies: dispatch_dep)

# All but main(), so that tests and fuzzers can link it.
daemon_deps = [config_dep, dependency('libuv'), dependency('libsystemd')]
daemon_lib = static_library('daemon',
  'access.c', 'attach.c', 'changes.c', 'child.c', 'control.c', 'daemon.c', 'earlier.c', 'events.c',
  'guests.c',
  'handover.c', 'health.c', 'hello.c', 'history.c', 'listener.c', 'log.c', 'orders.c', 'rings.c',
  'rpc.c', 'service.c', 'snapshot.c', 'status.c', 'supervisor.c',
  dependencies: daemon_deps)
daemon_dep = declare_dependency(link_with: daemon_lib, dependencies: daemon_deps)

sigpiped = executable('sigpiped', 'main.c', dependencies: daemon_dep, install: true)
