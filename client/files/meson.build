files_deps = [cli_dep, dependency('sndfile'), dependency('libpng')]
files_lib = static_library('files',
  'description.c', 'json_scan.c',
  'read/convert.c', 'read/fortran.c', 'read/framer.c', 'read/infile.c', 'read/metadata.c',
  'read/source.c',
  'sidecar/reader.c', 'sidecar/writer.c',
  'synthetic/pack.c', 'synthetic/synthetic.c',
  'types/detect.c', 'types/npy.c', 'types/recording.c', 'types/riff.c', 'types/sigmf.c',
  'types/wav.c',
  'write/array.c', 'write/doubt_marker.c', 'write/outfile.c', 'write/picture.c',
  'write/sink.c', 'write/syncer.c',
  'write/containers.c', 'write/csv.c', 'write/dimension.c', 'write/hdf5.c', 'write/mat.c',
  'write/output.c', 'write/recode.c', 'write/sigmf.c', 'write/tiff.c', 'write/wav.c',
  'write/write_tool.c',
  dependencies: files_deps)
files_dep = declare_dependency(link_with: files_lib, dependencies: files_deps)
