program_sources += files(
  'failed_reads.c',
  'inode_eviction.c',
  'inodes.c',
  'interrupts.c',
  'server.c',
  'session.c',
  'signals.c',
)

fuse = dependency('fuse3', version: '>=3.14', include_type: 'system')
