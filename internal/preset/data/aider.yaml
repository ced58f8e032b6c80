version: 1
summary: aider, with an Anthropic or an OpenAI key
secrets: [ANTHROPIC_API_KEY, OPENAI_API_KEY]
env:
  # --yes-always would agree to each of these when asked: to send analytics, to upgrade itself, to open a browser.
  AIDER_ANALYTICS: "false"
  AIDER_CHECK_UPDATE: "false"
  AIDER_SHOW_RELEASE_NOTES: "false"
expected_denials:
  # A newer table of models than the one it comes with.
  - raw.githubusercontent.com
