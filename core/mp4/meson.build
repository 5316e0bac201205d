core_sources += files(
  'box.c',
  'header.c',
  'movie.c',
  'nal.c',
  'order.c',
  'samples.c',
  'selection.c',
  'slice.c',
  'sps.c',
)
