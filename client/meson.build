subdir('lib')
subdir('examples')
subdir('cli')
subdir('files')
subdir('flow')
subdir('ctl')
subdir('python')

# Declared here, so that it is built as client/sigpiped-ctl.
ctl_program = executable('sigpiped-ctl', ctl_main, dependencies: ctl_dep, install: true)
subdir('tools')
