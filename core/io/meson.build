core_sources += files(
  'cache_file.c',
  'disk_cache.c',
  'disk_usage.c',
  'files.c',
  'io.c',
  'range_cache.c',
  'read.c',
  'readahead.c',
  'reservation.c',
  'source.c',
)
