flow_deps = [files_dep]
flow_lib = static_library('flow',
  'doubts.c', 'drain.c', 'feeder.c', 'glimpse.c', 'label.c', 'series.c', 'track.c', 'unblock.c',
  'values.c', 'watch.c',
  dependencies: flow_deps)
flow_dep = declare_dependency(link_with: flow_lib, dependencies: flow_deps)
