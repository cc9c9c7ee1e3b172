dispatch_lib = static_library('dispatch',
  'carry.c', 'change.c', 'seating.c', 'clients.c', 'consumers.c', 'engines.c', 'holds.c', 'latest.c', 'meter.c', 'pass.c',
  'plan.c', 'pool.c', 'producers.c', 'publish.c', 'retire.c', 'rhythm.c',
  'schedule.c', 'setup.c', 'thread.c',
  dependencies: [dsp_dep, ipc_dep, threads_dep])
dispatch_dep = declare_dependency(link_with: dispatch_lib,
  dependencies: [dsp_dep, ipc_dep, threads_dep])
