libsigpipe_include = include_directories('../include')
libsigpipe_map = meson.current_source_dir() / 'libsigpipe.map'

libsigpipe = shared_library('sigpipe', 'attachment.c', 'connection.c', 'consumer.c', 'producer.c',
  include_directories: libsigpipe_include,
  dependencies: ipc_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + libsigpipe_map,
  link_depends: libsigpipe_map,
  version: meson.project_version(),
  install: true)
install_headers('../include/sigpipe.h')

libsigpipe_dep = declare_dependency(link_with: libsigpipe, include_directories: libsigpipe_include)
