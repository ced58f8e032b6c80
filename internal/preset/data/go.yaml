version: 1
summary: Download Go modules and toolchains, and check their sums
egress: [proxy.golang.org, sum.golang.org, storage.googleapis.com]
http:
  - GET,HEAD proxy.golang.org
  - GET,HEAD sum.golang.org
  # The proxy redirects large archives to its own bucket.
  - GET,HEAD storage.googleapis.com/proxy-golang-org-prod/**
