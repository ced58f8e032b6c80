version: 1
grant: {filesystem: ReadWrite, network: Allowlist, exec: Sandboxed}
budget: {max_money_cents: 500}
egress: [api.example.com, "models.internal:8443"]
hosts: ["Models.Internal:10.0.0.5"]
secrets: [SEARCH_KEY, MODEL_KEY]
commands: [mail.send]
http:
  - HEAD,get api.example.com/v1/**
  - host: api.example.com
    methods: [POST]
    path: /v1/search
    class: irreversible-bounded
    price: 0.005
metered: ["models.internal:8443"]
prices:
  - {model: small, input: 0.25, output: $1.25, cache_read: 0, context_tokens: 128000}
expected_denials: [telemetry.example.com]
