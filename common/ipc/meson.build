ipc_dep = declare_dependency(dependencies: [base_dep, rt_dep])
