version: 1
description: Open a ticket
class: irreversible-bounded
needs: {network: Allowlist}
cost: {money: 0.05, api_calls: 1}
arguments:
  type: object
  required: [title]
  properties: {title: {type: string, maxLength: 80}, size: {type: number, maximum: 5}}
  additionalProperties: false
run: [sh, -c, 'cat; echo " $BAILEY_IDEMPOTENCY_KEY $BAILEY_RUN $PRIVATE"; echo oops >&2; exit 3']
timeout: 30s
