# Every field that Bailey adds to lex-os's.
version: 1
goal:
  description: |
    Répare les tests.
    Then say so.
  done_signal: DONE
grant:
  filesystem: read-write
  network: allowlist
  exec: sandboxed
budget:
  wall_clock_secs: 900
  max_money_cents: 0
isolation_floor: Namespace
rung: gvisor
resources:
  memory: 1.5GiB
  cpus: 0.5
  pids: 128
  disk: 2G
recovery:
  checkpoint_every_secs: 0
  max_reprovisions: 5
egress:
  - registry.example:8443
  - "*.example.com"
mounts:
  - /opt/tools
  - /opt/data
allow_no_boundary: true
