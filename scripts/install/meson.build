# What `meson install` puts beside the program.
data = get_option('datadir')
manuals = get_option('mandir')

configure_file(
  input: 'mount.gopfs.in',
  output: 'mount.gopfs',
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
  install_dir: get_option('sbindir'),
  install_mode: 'rwxr-xr-x',
)
install_man('mount.gopfs.8')
if meson.can_run_host_binaries()
  custom_target(
    output: 'gopfs.1',
    command: [find_program('manual.py'), program],
    capture: true,
    install: true,
    install_dir: manuals / 'man1',
  )
endif
install_data('completion.bash', rename: 'gopfs', install_dir: data / 'bash-completion/completions')
install_data('../../README.md', '../../CONTRIBUTING.md', '../../LICENSE', install_dir: data / 'doc/gopfs')
install_subdir('../../docs', install_dir: data / 'doc/gopfs')
