core_sources += files(
  'audio.c',
  'copy_track.c',
  'mp4/box.c',
  'mp4/header.c',
  'mp4/locate.c',
  'mp4/movie.c',
  'mp4/mp4_cut.c',
  'mp4/mp4_track.c',
  'mp4/samples.c',
  'mp4/table_writer.c',
  'track.c',
  'track_open.c',
)
