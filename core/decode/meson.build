core_sources += files(
  'decode_cursor.c',
  'decoder_pool.c',
  'images.c',
  'sheet.c',
)
