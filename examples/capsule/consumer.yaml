# The consumer's: the most that any capsule may have.
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
egress: [api.acme-pdf.com, "*.finance.internal"]
budget: {wall_clock_secs: 60}
