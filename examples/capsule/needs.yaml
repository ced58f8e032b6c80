# The publisher's: all that the package needs. Its grant and egress are signed.
grant: {filesystem: ReadOnly, network: None, exec: Sandboxed}
