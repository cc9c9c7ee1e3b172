subdir('dispatch')
subdir('engine')
