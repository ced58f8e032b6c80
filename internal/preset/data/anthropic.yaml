version: 1
summary: The Anthropic API, with its key and its free endpoints
secrets: [ANTHROPIC_API_KEY]
egress: [api.anthropic.com]
http:
  - api.anthropic.com
  - POST api.anthropic.com/v1/messages/count_tokens=0
  - GET api.anthropic.com/v1/models/**=0
