library_sources += files(run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/$MESON_SUBDIR" && ls *.c', check: true).stdout().split())
