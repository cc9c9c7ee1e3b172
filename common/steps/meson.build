steps_deps = [keys_dep, contract_dep]
steps_lib = static_library('steps',
  'average.c', 'axis.c', 'background.c', 'bands.c', 'bins.c', 'bypass.c', 'channel_fft.c', 'combine.c',
  'crop.c', 'decode.c', 'detect.c', 'encode.c', 'fixed_pattern.c', 'frame_stage.c', 'line_fft.c',
  'normalize.c', 'polyphase.c', 'repeats.c', 'resample.c', 'scale.c', 'scan.c', 'segment.c', 'step.c',
  'transform.c', 'weighting.c', 'window.c',
  dependencies: steps_deps)
steps_dep = declare_dependency(link_with: steps_lib, dependencies: steps_deps)
