core_sources += files(
  'compact_table.c',
  'heat_file.c',
  'merge.c',
  'pack_check.c',
  'pack_inputs.c',
  'pack_prepare.c',
  'pack_videos.c',
  'patches.c',
  'rewrite.c',
  'rewrite_video.c',
  'splice.c',
  'transcode.c',
)
