version: 1
summary: Install from the npm registry with npm, pnpm or Yarn; no publishing
egress: [registry.npmjs.org, registry.yarnpkg.com]
http:
  - GET,HEAD registry.npmjs.org
  - GET,HEAD registry.yarnpkg.com
  # An audit posts the list of what is installed, and changes nothing.
  - POST registry.npmjs.org/-/npm/v1/security/**
  - POST registry.yarnpkg.com/-/npm/v1/security/**
