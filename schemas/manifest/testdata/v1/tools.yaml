grant: {filesystem: ReadOnly, exec: Sandboxed}
signers: [D75A980182B10AB7D54BFED3C964073A0EE172F3DAA62325AF021A68F707511A]
tools:
  _note: a comment
  pdf:
    description: Text of a PDF
    capsule: pdf.json
    archive: pdf.tar.gz
    command: [bin/text, 2]
    image: debian:13
    grant: {filesystem: ReadOnly}
    isolation_floor: Gvisor
    budget: {wall_clock_secs: 30}
