subdir('double')
subdir('unit')
subdir('chaos')
subdir('fuzz')
