version: 1
summary: Clone, fetch, download and read the REST API of GitHub; no pushing
egress:
  - github.com
  - api.github.com
  - codeload.github.com
  - raw.githubusercontent.com
  - objects.githubusercontent.com
  - release-assets.githubusercontent.com
http:
  - GET,HEAD github.com
  # A fetch posts to git-upload-pack. A push posts to git-receive-pack.
  - POST github.com/*/*/git-upload-pack
  - GET,HEAD api.github.com
  # This preset does not allow it, but a GitHub token does.
  - GET,HEAD uploads.github.com
  - GET,HEAD codeload.github.com
  - GET,HEAD raw.githubusercontent.com
  - GET,HEAD objects.githubusercontent.com
  - GET,HEAD release-assets.githubusercontent.com
