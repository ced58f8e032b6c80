version: 1
summary: aider, with an Anthropic or an OpenAI key
secrets: [ANTHROPIC_API_KEY, OPENAI_API_KEY]
expected_denials:
  - pypi.org
  - raw.githubusercontent.com
