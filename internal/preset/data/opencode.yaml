version: 1
summary: opencode, with an Anthropic or an OpenAI key
secrets: [ANTHROPIC_API_KEY, OPENAI_API_KEY]
expected_denials:
  - models.opencode.ai
  - registry.npmjs.org
