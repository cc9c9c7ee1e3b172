unit_dir = get_option('unit_dir')

# What every service gives up. Each unit adds its own, and says what it leaves open.
sandbox = [
  'CapabilityBoundingSet=',
  'NoNewPrivileges=yes',
  'ProtectSystem=strict',
  'ProtectHome=read-only',
  'PrivateTmp=yes',
  'ProtectControlGroups=yes',
  'ProtectHostname=yes',
  'ProtectKernelLogs=yes',
  'ProtectKernelModules=yes',
  'ProtectKernelTunables=yes',
  'LockPersonality=yes',
  'RemoveIPC=yes',
  'RestrictNamespaces=yes',
  'RestrictRealtime=yes',
  'RestrictSUIDSGID=yes',
  'SystemCallArchitectures=native',
  'SystemCallFilter=@system-service',
  'SystemCallFilter=~@privileged',
  'SystemCallErrorNumber=EPERM',
]

unit_values = configuration_data({
  'bindir': get_option('prefix') / 'bin',
  'configdir': config_dir,
  'sandbox': '\n'.join(sandbox),
})
foreach unit : ['sigpiped', 'sigpipe-feed@', 'sigpipe-record@', 'sigpipe-metrics@']
  configure_file(input: unit + '.service.in', output: unit + '.service',
    configuration: unit_values, install_dir: unit_dir)
endforeach
install_data('sigpiped.socket', 'sigpiped-control.socket', install_dir: unit_dir)
install_data('sysusers.conf', rename: 'sigpipe.conf', install_dir: 'lib/sysusers.d')
