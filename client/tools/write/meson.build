write_tool_dep = declare_dependency(
  link_with: static_library('write-tool', 'serve.c', dependencies: files_dep),
  dependencies: files_dep)

# Dimension scales are in HDF5's high-level library, which pkg-config does not list.
hdf5_hl_dep = cc.find_library('hdf5_serial_hl', required: false)
if hdf5_dep.found() and not hdf5_hl_dep.found()
  hdf5_hl_dep = cc.find_library('hdf5_hl', required: get_option('formats'))
endif

if hdf5_dep.found() and hdf5_hl_dep.found()
  libexec_programs += executable('sigpipe-write-hdf5', 'dataset.c', 'hdf5.c',
    dependencies: [write_tool_dep, hdf5_dep, hdf5_hl_dep], kwargs: tool_options)
endif
if matio_dep.found() and hdf5_dep.found()
  libexec_programs += executable('sigpipe-write-mat', 'dataset.c', 'mat.c',
    dependencies: [write_tool_dep, hdf5_dep, matio_dep], kwargs: tool_options)
endif
if tiff_dep.found()
  libexec_programs += executable('sigpipe-write-tiff', 'tiff.c',
    dependencies: [write_tool_dep, tiff_dep], kwargs: tool_options)
endif
