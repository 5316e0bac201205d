core_sources += files(
  'packets.c',
  'scan.c',
  'demux.c',
  'scaler.c',
  'turn.c',
  'painter.c',
  'picture.c',
  'jpeg.c',
  'packets.c',
  'muxer.c',
  'remux.c',
)
