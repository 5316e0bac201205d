program_sources += files(
  'failed_reads.c',
  'inode_eviction.c',
  'inodes.c',
  'interrupts.c',
  'server.c',
  'session.c',
  'signals.c',
)
