libraries += dependency('libjpeg', include_type: 'system')

core_sources += files(
  'converter.c',
  'decoder.c',
  'demux.c',
  'encoder.c',
  'jpeg.c',
  'muxer.c',
  'packet_parser.c',
  'packets.c',
  'picture.c',
  'playback.c',
  'remux.c',
  'reorder.c',
  'rotate.c',
  'scaler.c',
  'stills.c',
  '../write/transcode.c',
  'truncation.c',
)
