core_sources += files(
  'decode.c',
  'decode_cursor.c',
  'decode_target.c',
  'decoder_pool.c',
  'images.c',
  'sample.c',
  'sample_file.c',
  'sheet.c',
)
