core_sources += files(
  'buffer.c',
  'cache.c',
  'deadline.c',
  'digest.c',
  'error.c',
  'json.c',
  'log.c',
  'pool.c',
  'text.c',
)
