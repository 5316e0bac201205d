program_sources += files(
  'busy_poll.c',
  'failed_reads.c',
  'inode_eviction.c',
  'inodes.c',
  'interrupts.c',
  'open_policy.c',
  'server.c',
  'session.c',
  'signals.c',
)
