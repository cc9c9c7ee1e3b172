fftw_dep = dependency('fftw3f')

# Without contraction, a value is rounded alike in a loop's vectors and in its tail.
# The other two flags change no result: they let square roots and comparisons vectorise.
loop_flags = ['-ffp-contract=off', '-fno-math-errno', '-fno-trapping-math']
# With a sanitizer, full optimisation and debugging information would take minutes to compile.
loop_flags += get_option('b_sanitize') == 'none' ? ['-O3'] : ['-O1', '-g1']
variants = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  # With the first two, butterflies spill fewer registers. Without the others, an older gcc splits
  # every load and store that may not be aligned.
  avx2_tuning = cc.get_supported_arguments('-fschedule-insns', '-fsched-pressure',
    '-mno-avx256-split-unaligned-load', '-mno-avx256-split-unaligned-store')
  variants += {'avx2': ['-mavx2', '-mfma'] + avx2_tuning}
  # A sanitized build runs where it is made, so it leaves out what this processor cannot run.
  if get_option('b_sanitize') == 'none' or cc.get_define('__AVX512F__', args: '-march=native') != ''
    variants += {'avx512':
      ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']}
  endif
endif

loop_libs = []
# Decoding has a loop for each kind of code, which a sanitizer would take minutes to compile apart.
decoding_flags = get_option('b_sanitize') == 'none' ? [] : ['-Dalways_inline=unused']
# The transform's passes go over memory that the loops before and after it touch too, so TSan
# would learn nothing more from them, and they would take a third of its time.
fft_flags = get_option('b_sanitize') == 'thread' ? ['-fno-sanitize=thread'] : []
foreach name, flags : variants
  variant_flags = loop_flags + flags + ['-DVARIANT=' + name]
  loop_libs += static_library('fft-' + name, 'loops_fft.c', 'loops_strands.c',
    c_args: variant_flags + fft_flags, dependencies: [recipe_dep, fftw_dep])
  loop_libs += static_library('decoding-' + name,
    'loops_decode.c', 'loops_fetch.c', 'loops_resample.c', 'loops_short.c', 'loops_signal.c',
    c_args: variant_flags + decoding_flags, dependencies: [recipe_dep, fftw_dep])
  loop_libs += static_library('loops-' + name,
    'loops_abreast.c', 'loops_across.c', 'loops_average.c', 'loops_background.c',
    'loops_band_sums.c', 'loops_bank_ring.c', 'loops_batch.c', 'loops_bins.c', 'loops_bypass.c',
    'loops_encode.c', 'loops_filter_bank.c', 'loops_frame.c', 'loops_frame_mean.c',
    'loops_highpass.c', 'loops_join.c', 'loops_part.c', 'loops_power.c', 'loops_products.c',
    'loops_result.c', 'loops_scale.c', 'loops_stretch.c', 'loops_taps.c', 'loops_unpack.c',
    'loops_weighting.c', 'loops_wide.c',
    c_args: variant_flags, dependencies: [recipe_dep, fftw_dep])
endforeach

cpu_backend_deps = [recipe_dep, fftw_dep, threads_dep]
cpu_backend_lib = static_library('cpu-backend',
  'across.c', 'backend.c', 'no_gpu.c', 'bands.c', 'block.c', 'chirp.c', 'choice.c', 'fft.c',
  'frame_plan.c', 'abreast_plan.c', 'band_sums.c', 'batch_plan.c', 'filter_bank.c', 'measure.c',
  'plan.c', 'tables.c', 'workspace.c',
  c_args: variants.has_key('avx512') ? ['-DHAS_AVX512'] : [],
  link_with: loop_libs, dependencies: cpu_backend_deps)
cpu_backend_dep = declare_dependency(link_with: cpu_backend_lib, dependencies: cpu_backend_deps)

libexec_programs += executable('sigpipe-engine-cpu', dependencies: [engine_dep, cpu_backend_dep],
  install: true, install_dir: engine_install_dir)
