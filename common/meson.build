subdir('base')
subdir('ipc')
subdir('settings')
subdir('dsp')
