version: 1
summary: Claude Code, with an Anthropic key
include: [anthropic]
secrets: [ANTHROPIC_API_KEY]
env:
  # As root it will not skip its permission prompts without this.
  IS_SANDBOX: "1"
http:
  # Its web fetch asks this before each new domain.
  - GET api.anthropic.com/api/web/domain_info=0
expected_denials:
  - api.anthropic.com/api/**
