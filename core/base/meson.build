core_sources += files(
  'arena.c',
  'buffer.c',
  'cache.c',
  'digest.c',
  'error.c',
  'json.c',
  'lines.c',
  'log.c',
  'pool.c',
  'request.c',
  'text.c',
  'thread.c',
)
