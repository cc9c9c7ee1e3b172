# Whatever faces a network or a camera is a program of its own, which sigpiped-ctl starts, so that
# no other command loads its libraries.
tool_options = {
  'install': true,
  'install_dir': 'libexec/sigpipe',
}
tool_programs = [] # the manual page reads their --help

microhttpd_dep = dependency('libmicrohttpd', required: get_option('http'))
if microhttpd_dep.found()
  http_dep = declare_dependency(
    link_with: static_library('http', 'http/listen.c', dependencies: [base_dep, microhttpd_dep]),
    dependencies: [ctl_dep, microhttpd_dep])
  tool_programs += executable('sigpipe-metrics', 'metrics/main.c', dependencies: http_dep,
    kwargs: tool_options)
endif
