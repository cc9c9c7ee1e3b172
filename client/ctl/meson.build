# All but main() is a library, for the unit tests and the fuzzers.
ctl_dependencies = [
  dsp_dep, ipc_dep, client_dep, threads_dep, dependency('sndfile'), dependency('libpng')]

ctl_lib = static_library('ctl',
  'feed.c', 'health.c', 'live.c', 'routes.c', 'metrics.c', 'process.c', 'process_plan.c', 'process_run.c', 'record.c', 'status.c',
  'snapshot.c', 'status_table.c', 'view.c',
  'bench.c', 'bench/bare.c', 'bench/clients.c', 'bench/cost.c', 'bench/crew.c', 'bench/measure.c',
  'bench/pattern.c', 'bench/report.c', 'bench/rows.c', 'bench/trial.c', 'bench/work.c',
  'calibrate.c', 'calibrate/curve.c', 'calibrate/dispersion.c', 'calibrate/echoes.c',
  'calibrate/gather.c', 'calibrate/means.c', 'calibrate/mirrors.c', 'calibrate/resample.c',
  'calibrate/scratch.c', 'calibrate/subject.c',
  'doctor.c', 'doctor/machine.c', 'doctor/trials.c',
  'flow/doubts.c', 'flow/drain.c', 'flow/feeder.c', 'flow/glimpse.c', 'flow/label.c', 'flow/series.c',
  'flow/track.c', 'flow/unblock.c', 'flow/values.c', 'flow/watch.c',
  'read/convert.c', 'read/cutter.c', 'read/facts.c', 'read/fortran.c', 'read/frame_list.c',
  'read/infile.c', 'read/json_scan.c', 'read/npy.c', 'read/pack.c', 'read/recording.c',
  'read/riff.c', 'read/scene.c', 'read/sigmf.c', 'read/source.c', 'read/synthetic.c',
  'read/transpose.c', 'read/wav.c',
  'support/args.c', 'support/capture.c', 'support/control.c', 'support/private_daemon.c', 'support/progress.c',
  'support/say.c', 'support/section.c', 'support/stop.c', 'support/tool.c',
  'write/array.c', 'write/array_shape.c', 'write/checkpoint.c', 'write/levels.c',
  'write/marks.c', 'write/notes.c', 'write/outfile.c', 'write/picture.c', 'write/sink.c', 'write/syncer.c', 'write/trimmer.c',
  dependencies: ctl_dependencies)
ctl_dep = declare_dependency(link_with: ctl_lib, dependencies: ctl_dependencies)
ctl_main = files('main.c')
