# The pages are made from the docs and from --help, so they follow the programs.
manual_sources = {
  'libsigpipe.3': files('../docs/library.md'),
  'sigpiped.conf.5': files('../docs/settings.md'),
  'sigpipe-service.7': files('../docs/service.md'),
}
if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  manual_sources += {'sigpiped.8': sigpiped, 'sigpiped-ctl.1': ctl_program}
endif

foreach page, source : manual_sources
  custom_target(page, input: source, output: page,
    command: [find_program('python3'), files('generate.py'), '@INPUT@', '@OUTPUT@',
      meson.project_version()],
    depends: page == 'sigpiped-ctl.1' ? program_links : [], # for the tools' --help
    install: true, install_dir: get_option('mandir') / ('man' + page.split('.')[-1]))
endforeach

install_data('completion.bash', 'completion.bash', rename: ['sigpiped', 'sigpiped-ctl'],
  install_dir: get_option('datadir') / 'bash-completion/completions')
