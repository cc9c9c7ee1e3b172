dispatch_lib = static_library('dispatch',
  'carry.c', 'change.c', 'checkpoint.c', 'clients.c', 'consumers.c', 'custody.c', 'doubts.c',
  'editions.c', 'engines.c', 'holds.c', 'latest.c', 'meanings.c', 'meter.c', 'pass.c', 'plan.c', 'pool.c',
  'positions.c', 'producers.c', 'publish.c', 'resume.c', 'retire.c', 'rhythm.c', 'schedule.c',
  'seating.c', 'selftests.c', 'sessions.c', 'setup.c', 'shedding.c', 'thread.c', 'workers.c',
  c_args: '-fno-tree-vectorize', # see descriptor_copy()
  dependencies: [recipe_dep, ipc_dep, threads_dep])
dispatch_dep = declare_dependency(link_with: dispatch_lib,
  dependencies: [recipe_dep, ipc_dep, threads_dep])
