settings_dep = declare_dependency(dependencies: [base_dep, jansson_dep, m_dep])
