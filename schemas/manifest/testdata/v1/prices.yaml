version: 1
prices:
  - model: small
    input: 0.25
    output: 1.25
  - model: small
    tier: priority
    above_tokens: 200000
    input: 1
    output: 5
    web_search: 0.01
