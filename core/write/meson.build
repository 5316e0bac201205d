core_sources += files(
  'rewrite_video.c',
)
