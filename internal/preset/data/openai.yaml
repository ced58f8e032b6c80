version: 1
summary: The OpenAI API, with its key and its free endpoints
secrets: [OPENAI_API_KEY, CODEX_API_KEY]
key_variable: OPENAI_API_KEY
egress: [api.openai.com]
http:
  - api.openai.com
  - GET api.openai.com/v1/models/**=0
