if cairo_dep.found()
  libexec_programs += executable('sigpipe-plot',
    'axis.c', 'canvas.c', 'colours.c', 'content.c', 'figure.c', 'levels.c', 'main.c', 'meaning.c',
    dependencies: [flow_dep, cairo_dep], kwargs: tool_options)
endif
