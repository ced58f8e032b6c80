version: 1
summary: Download and search Rust crates; no publishing
egress: [index.crates.io, static.crates.io, crates.io]
http:
  - GET,HEAD index.crates.io
  - GET,HEAD static.crates.io
  - GET,HEAD crates.io
