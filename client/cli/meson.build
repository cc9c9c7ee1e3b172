cli_sources = files(
  'args.c', 'capture.c', 'control.c', 'private_daemon.c', 'progress.c', 'say.c', 'section.c',
  'stop.c', 'tool.c')
