# Whatever faces a network or a device, or needs a file format's large library, is a program of its
# own, which sigpiped-ctl starts, so that no other command loads its libraries.
tool_options = {
  'install': true,
  'install_dir': 'libexec/sigpipe',
}

microhttpd_dep = dependency('libmicrohttpd', required: get_option('http'))
if microhttpd_dep.found()
  http_dep = declare_dependency(
    link_with: static_library('http', 'http/listen.c', dependencies: [base_dep, microhttpd_dep]),
    dependencies: [flow_dep, microhttpd_dep])
  libexec_programs += executable('sigpipe-metrics', 'metrics/main.c', dependencies: http_dep,
    kwargs: tool_options)
  subdir('view')
  # Its loops over every value of a frame are to be vectorised.
  libexec_programs += executable('sigpipe-view', view_sources, dependencies: http_dep,
    c_args: ['-ftree-vectorize', '-fno-trapping-math'], kwargs: tool_options)
endif

camera_dep = declare_dependency(
  link_with: static_library('camera', 'camera/camera.c', 'camera/frame_ids.c', dependencies: flow_dep),
  dependencies: flow_dep)

aravis_dep = dependency('aravis-0.8', required: get_option('aravis'), include_type: 'system')
if aravis_dep.found()
  libexec_programs += executable('sigpipe-aravis',
    'camera/aravis.c', 'camera/aravis_frame.c', 'camera/aravis_gige.c', 'camera/aravis_setup.c',
    dependencies: [camera_dep, aravis_dep], kwargs: tool_options)
endif

frame_timing_sources = files('camera/frame_clock.c', 'camera/rhythm.c')
if cc.has_header('linux/videodev2.h', required: get_option('v4l2'))
  libexec_programs += executable('sigpipe-v4l2',
    'camera/v4l2.c', 'camera/v4l2_buffers.c', 'camera/v4l2_codes.c', 'camera/v4l2_controls.c',
    'camera/v4l2_setup.c', frame_timing_sources,
    dependencies: camera_dep, kwargs: tool_options)
endif

soapy_dep = dependency('SoapySDR', version: '>=0.7', required: get_option('soapy'),
  method: 'pkg-config', include_type: 'system')
if soapy_dep.found()
  libexec_programs += executable('sigpipe-soapy',
    'soapy/controls.c', 'soapy/library.c', 'soapy/main.c', 'soapy/radio.c', 'soapy/receiver.c',
    'soapy/sample_clock.c', 'soapy/sampler.c', 'soapy/tuning.c',
    dependencies: [flow_dep, soapy_dep], kwargs: tool_options)
endif

zmq_dep = dependency('libzmq', version: '>=4.3', required: get_option('zmq'))
if zmq_dep.found()
  libexec_programs += executable('sigpipe-zmq',
    'zmq/endpoint.c', 'zmq/feed.c', 'zmq/gate.c', 'zmq/keygen.c', 'zmq/keys.c', 'zmq/links.c',
    'zmq/main.c', 'zmq/owner.c', 'zmq/record.c', 'zmq/socket_file.c',
    dependencies: [flow_dep, zmq_dep], kwargs: tool_options)
endif

archive_dep = dependency('libarchive', required: get_option('formats'))
# Only for speed. Ubuntu 20.04's has no pkg-config file.
deflate_dep = cc.find_library('deflate', has_headers: 'libdeflate.h', required: false)
cairo_dep = dependency('cairo', required: get_option('formats'), include_type: 'system')
hdf5_dep = dependency('hdf5', method: 'pkg-config', required: get_option('formats'),
  include_type: 'system')
matio_dep = dependency('matio', required: get_option('formats'), include_type: 'system')
tiff_dep = dependency('libtiff-4', required: get_option('formats'), include_type: 'system')
subdir('read')
subdir('write')
subdir('plot')
