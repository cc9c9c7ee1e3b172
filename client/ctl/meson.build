# All but main() is a library, for the unit tests and the fuzzers.
ctl_dependencies = [
  reference_dep, ipc_dep, client_dep, threads_dep, dependency('sndfile'), dependency('libpng')]

ctl_lib = static_library('ctl',
  'feed.c', 'health.c', 'live.c', 'routes.c', 'metrics.c', 'process.c', 'process_plan.c', 'process_run.c', 'record.c', 'status.c',
  'snapshot.c', 'status_table.c', 'view.c',
  'bench.c', 'bench/bare.c', 'bench/clients.c', 'bench/cost.c', 'bench/crew.c', 'bench/measure.c',
  'bench/pattern.c', 'bench/report.c', 'bench/rows.c', 'bench/trial.c', 'bench/work.c',
  'calibrate.c', 'calibrate/curve.c', 'calibrate/dispersion.c', 'calibrate/echoes.c',
  'calibrate/gather.c', 'calibrate/means.c', 'calibrate/mirrors.c', 'calibrate/resample.c',
  'calibrate/scratch.c', 'calibrate/subject.c',
  'doctor.c', 'doctor/machine.c', 'doctor/trials.c',
  cli_sources, files_sources, flow_sources,
  dependencies: ctl_dependencies)
ctl_dep = declare_dependency(link_with: ctl_lib, dependencies: ctl_dependencies)
ctl_main = files('main.c')
