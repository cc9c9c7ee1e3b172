flow_sources = files(
  'doubts.c', 'drain.c', 'feeder.c', 'glimpse.c', 'label.c', 'series.c', 'track.c', 'unblock.c',
  'values.c', 'watch.c')
