version: 1
summary: Install from PyPI; no uploads
egress: [pypi.org, files.pythonhosted.org]
http:
  - GET,HEAD pypi.org
  - GET,HEAD files.pythonhosted.org
