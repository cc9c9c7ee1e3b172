files_deps = [cli_dep, dependency('sndfile'), dependency('libpng')]
files_lib = static_library('files',
  'description.c', 'json_scan.c',
  'csv/clock.c', 'csv/columns.c', 'csv/csv.c', 'csv/headers.c', 'csv/layout.c',
  'read/convert.c', 'read/fortran.c', 'read/framer.c', 'read/infile.c', 'read/interleave.c',
  'read/lister.c', 'read/metadata.c', 'read/sequence.c', 'read/source.c', 'read/spool.c',
  'sidecar/reader.c', 'sidecar/writer.c',
  'synthetic/pack.c', 'synthetic/synthetic.c',
  'types/array.c', 'types/catalog.c', 'types/decoder.c', 'types/detect.c', 'types/file_type.c',
  'types/kinds.c', 'types/npy.c', 'types/recording.c', 'types/riff.c', 'types/sigmf.c',
  'types/sigmf_meta.c', 'types/sound.c', 'types/text.c', 'types/variables.c', 'types/wav.c',
  'write/array.c', 'write/doubt_marker.c', 'write/outfile.c', 'write/picture.c',
  'write/picture_pixels.c', 'write/picture_plot.c',
  'write/sink.c', 'write/syncer.c',
  'write/containers.c', 'write/csv.c', 'write/dimension.c', 'write/hdf5.c', 'write/mat.c',
  'write/output.c', 'write/recode.c', 'write/sigmf.c', 'write/tiff.c', 'write/wav.c',
  'write/write_tool.c',
  dependencies: files_deps)
files_dep = declare_dependency(link_with: files_lib, dependencies: files_deps)
