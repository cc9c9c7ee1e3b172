subdir('lib')
subdir('examples')
subdir('ctl')
