core_sources += files(
  'decode.c',
  'decode_cursor.c',
  'decode_target.c',
  'decoder_pool.c',
  'encoded_clip.c',
  'encoded_frames.c',
  'encoded_sound.c',
  'sample.c',
  'sample_file.c',
  'sheet.c',
  'shelf.c',
)
