# The daemon looks in /etc, so that is where an install to /usr/local puts the config too.
config_dir = get_option('prefix') / get_option('sysconfdir') / 'sigpiped'
if config_dir == '/usr/local/etc/sigpiped'
  config_dir = '/etc/sigpiped'
endif
meson.add_install_script('install-config', meson.current_source_dir() / 'sigpiped.conf', config_dir)

install_data('alerts.yml', 'dashboard.json', 'oct.conf', 'radar.conf', 'sdr.conf', 'sigpiped.conf',
  'spectrometer.conf', 'vibration.conf',
  install_dir: doc_dir / 'examples')
