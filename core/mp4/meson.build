core_sources += files(
  'box.c',
  'header.c',
  'movie.c',
  'nal.c',
  'nal_edit.c',
  'order.c',
  'samples.c',
  'selection.c',
  'slice.c',
  'sps.c',
)
