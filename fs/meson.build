# The namespace, which unit tests link too.
tree_sources = files(
)

program_sources = files(
  'cli/cli.c',
  'cli/keyframes.c',
  'cli/main.c',
  'cli/options.c',
  'cli/pack.c',
)

fuse = dependency('fuse3', version: '>=3.14', include_type: 'system')
