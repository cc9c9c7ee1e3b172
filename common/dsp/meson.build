dsp_dep = declare_dependency(dependencies: [settings_dep])
