core_sources += files(
  'entry.c',
  'nal.c',
  'nal_edit.c',
  'sps.c',
)
