core_sources += files(
  'nal.c',
  'nal_edit.c',
  'sps.c',
)
