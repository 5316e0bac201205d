program_sources += files(
  'failed_reads.c',
  'inode_eviction.c',
  'inodes.c',
  'interrupts.c',
  'open_policy.c',
  'server.c',
  'session.c',
  'signals.c',
)
