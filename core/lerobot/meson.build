core_sources += files(
  'check.c',
  'dataset.c',
  'episode_list.c',
  'files.c',
  'frames.c',
  'info.c',
  'names.c',
  'path_format.c',
  'placement.c',
  'samples.c',
  'tasks.c',
)
