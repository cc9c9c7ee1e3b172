files_deps = [cli_dep, dependency('sndfile'), dependency('libpng')]
files_lib = static_library('files',
  'read/convert.c', 'read/cutter.c', 'read/facts.c', 'read/fortran.c', 'read/frame_list.c',
  'read/infile.c', 'read/json_scan.c', 'read/npy.c', 'read/pack.c', 'read/recording.c',
  'read/riff.c', 'read/scene.c', 'read/sigmf.c', 'read/source.c', 'read/synthetic.c',
  'read/transpose.c', 'read/wav.c', 'write/array.c', 'write/array_shape.c', 'write/checkpoint.c',
  'write/levels.c', 'write/marks.c', 'write/notes.c', 'write/outfile.c', 'write/picture.c',
  'write/sink.c', 'write/syncer.c', 'write/trimmer.c',
  dependencies: files_deps)
files_dep = declare_dependency(link_with: files_lib, dependencies: files_deps)
