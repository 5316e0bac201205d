core_sources += files(
  'demux.c',
)
