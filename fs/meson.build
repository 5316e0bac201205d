# The namespace, which unit tests link too.
tree_sources = files(
  'tree/about.c',
  'tree/cuts.c',
  'tree/files.c',
  'tree/folder.c',
  'tree/frames.c',
  'tree/names.c',
  'tree/node.c',
  'tree/pack.c',
  'tree/rows.c',
  'tree/tree.c',
  'tree/video.c',
  'tree/walk.c',
)

program_sources = files(
  'cli/browse.c',
  'cli/cat.c',
  'cli/cli.c',
  'cli/keyframes.c',
  'cli/daemon.c',
  'cli/ls.c',
  'cli/interrupt.c',
  'cli/main.c',
  'cli/merge.c',
  'cli/mount.c',
  'cli/options.c',
  'cli/paths.c',
  'cli/verify.c',
  'cli/survey.c',
  'cli/progress.c',
  'cli/inspect.c',
  'fuse/inodes.c',
  'fuse/keeper.c',
  'fuse/repeats.c',
  'fuse/requests.c',
  'fuse/session.c',
  'cli/pack.c',
)

fuse = dependency('fuse3', version: '>=3.14', include_type: 'system')
