read_dep = declare_dependency(
  link_with: static_library('read', 'tool.c', dependencies: cli_dep), dependencies: cli_dep)

foreach name, library : {'archive': archive_dep, 'hdf5': hdf5_dep, 'mat': matio_dep, 'tiff': tiff_dep}
  if library.found()
    sources = [name + '.c'] + {'hdf5': ['hdf5_type.c'], 'tiff': ['tiff_stack.c']}.get(name, [])
    libraries = [read_dep, library]
    if name == 'archive' and deflate_dep.found()
      sources += 'crc.c'
      libraries += deflate_dep
    endif
    libexec_programs += executable('sigpipe-read-' + name, sources, dependencies: libraries,
      kwargs: tool_options)
  endif
endforeach
