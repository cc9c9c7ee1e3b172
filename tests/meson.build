subdir('double')
subdir('unit')
