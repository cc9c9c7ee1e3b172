subdir('double')
subdir('unit')
subdir('fuzz')
