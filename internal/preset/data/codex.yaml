version: 1
summary: Codex, with an OpenAI key
include: [openai]
secrets: [CODEX_API_KEY, OPENAI_API_KEY]
key_variable: CODEX_API_KEY
expected_denials:
  - chatgpt.com
  - "*.chatgpt.com"
  - github.com
  - api.github.com
