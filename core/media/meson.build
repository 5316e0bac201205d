core_sources += files(
  'packet_judge.c',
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
