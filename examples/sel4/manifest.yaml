grant: {filesystem: ReadOnly, exec: Sandboxed}
signers: [SIGNER]
tools:
  crc32:
    capsule: crc32.json
    archive: crc32-1.0.0.tar.gz
    command: [crc32.c]
    budget: {wall_clock_secs: 30}
    rung: sel4    # or namespace: the caller and the capsule stay as they are
