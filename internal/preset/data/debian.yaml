version: 1
summary: Download Debian packages
egress: [deb.debian.org, security.debian.org]
http:
  - GET,HEAD deb.debian.org
  - GET,HEAD security.debian.org
