asyncapi: 3.0.0
info:
  title: Bailey
  version: "1"
  description: |
    What travels on Bailey's bus, as Bailey sees it: it receives what clients and the operator write, and sends the rest.
    Events are structured-mode CloudEvents. `x-stream` names the JetStream stream that stores a channel, and `x-writer`
    whose messages count on it. Presence in a stream proves nothing, so check signatures: docs/events.md says how.

    In a fleet a tenant reaches only its own request, audit, input, output, reader, door and mark channels, and the keys.
    Leases, cursors, blobs, secrets and the local daemon's control subjects are no public contract, and are left out.
defaultContentType: application/cloudevents+json

servers:
  bus:
    host: "{host}"
    protocol: nats
    description: A node of a fleet, over TLS and with a member's nats.creds; or `bailey serve all --listen`.
    variables:
      host: {default: "127.0.0.1:4222"}

channels:
  request:
    address: bailey.request.{tenant}.{run}
    description: What clients ask of a run. The supervisor submits and stops children here too.
    x-stream: BAILEY_RUNS
    x-writer: client
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      run.requested: {$ref: "#/components/messages/run.requested"}
      run.stop: {$ref: "#/components/messages/run.stop"}
      tool.revoke: {$ref: "#/components/messages/tool.revoke"}
  checker:
    address: bailey.event.{tenant}.{run}.checker
    description: The first gate's verdict.
    x-stream: BAILEY_RUNS
    x-writer: checker
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      run.admitted: {$ref: "#/components/messages/run.admitted"}
      run.refused: {$ref: "#/components/messages/run.refused"}
  resolver:
    address: bailey.event.{tenant}.{run}.resolver
    description: Where a run goes.
    x-stream: BAILEY_RUNS
    x-writer: resolver
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      run.queued: {$ref: "#/components/messages/run.queued"}
      run.placed: {$ref: "#/components/messages/run.placed"}
      run.refused: {$ref: "#/components/messages/run.refused"}
  perimeter:
    address: bailey.event.{tenant}.{run}.perimeter
    description: What a box does.
    x-stream: BAILEY_RUNS
    x-writer: perimeter
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      box.starting: {$ref: "#/components/messages/box.starting"}
      effect.allowed: {$ref: "#/components/messages/effect.allowed"}
      effect.denied: {$ref: "#/components/messages/effect.denied"}
      budget.charged: {$ref: "#/components/messages/budget.charged"}
      child.recalled: {$ref: "#/components/messages/child.recalled"}
      checkpoint.saved: {$ref: "#/components/messages/checkpoint.saved"}
      box.exited: {$ref: "#/components/messages/box.exited"}
      box.died: {$ref: "#/components/messages/box.died"}
  supervisor:
    address: bailey.event.{tenant}.{run}.supervisor
    description: Losses, rebuilds and the outcome.
    x-stream: BAILEY_RUNS
    x-writer: supervisor
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      box.lost: {$ref: "#/components/messages/box.lost"}
      run.reprovisioning: {$ref: "#/components/messages/run.reprovisioning"}
      run.ended: {$ref: "#/components/messages/run.ended"}
  audit:
    address: bailey.audit.{tenant}.{run}
    description: An entry for each message above, then the seal, and then its proof. A tenant follows its runs here.
    x-stream: BAILEY_AUDIT
    x-writer: auditor
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      entry.chained: {$ref: "#/components/messages/entry.chained"}
      chain.sealed: {$ref: "#/components/messages/chain.sealed"}
      seal.proved: {$ref: "#/components/messages/seal.proved"}
  input:
    address: bailey.input.{tenant}.{run}
    description: A run's stdin.
    x-stream: BAILEY_INPUT
    x-writer: client
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      input: {$ref: "#/components/messages/input"}
  output:
    address: bailey.output.{tenant}.{run}
    description: A run's stdout and stderr.
    x-stream: BAILEY_OUTPUT
    x-writer: perimeter
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      output: {$ref: "#/components/messages/output"}
  reader:
    address: bailey.reader.{tenant}.{run}
    description: Asked before output is dropped.
    x-writer: perimeter
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
    messages:
      question: {$ref: "#/components/messages/question"}
  door:
    address: bailey.door.{tenant}.{run}.{place}
    description: Commands, files and terminal sizes for a box that is running. No stream stores them.
    x-writer: client
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
      run: {$ref: "#/components/parameters/run"}
      place: {description: "`porch` for a knock or a resize, and then the hall that the answer names."}
    messages:
      visit: {$ref: "#/components/messages/visit"}
  mark:
    address: bailey.request.{tenant}._mark
    description: How a collector learns that the chains it reads are up to date.
    x-stream: BAILEY_RUNS
    x-writer: client
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
    messages:
      mark: {$ref: "#/components/messages/mark"}
  marked:
    address: bailey.audit.{tenant}._mark
    description: The answer to a mark. A reader of all of a tenant's chains passes over it.
    x-stream: BAILEY_AUDIT
    x-writer: auditor
    parameters:
      tenant: {$ref: "#/components/parameters/tenant"}
    messages:
      mark.reached: {$ref: "#/components/messages/mark.reached"}
  roster:
    address: bailey.event._fleet.roster.operator
    description: The operator's changes, in order with the runs' events.
    x-stream: BAILEY_RUNS
    x-writer: operator
    messages:
      roster.changed: {$ref: "#/components/messages/roster.changed"}
  keys:
    address: bailey.audit._fleet.keys
    description: The auditor's copies of the changes that name a key. They stay signed for the roster's subject.
    x-stream: BAILEY_AUDIT
    x-writer: operator
    messages:
      roster.changed: {$ref: "#/components/messages/roster.changed"}
  heads:
    address: bailey.audit._fleet.head
    description: The signed heads of the Merkle log over all chains. A tenant's mirror does not have them.
    x-stream: BAILEY_AUDIT
    x-writer: auditor
    messages:
      log.signed: {$ref: "#/components/messages/log.signed"}
  auditorAside:
    address: bailey.aside.auditor
    description: What the auditor set aside.
    x-stream: BAILEY_ASIDE
    x-writer: auditor
    messages:
      message.ignored: {$ref: "#/components/messages/message.ignored"}
  perimeterAside:
    address: bailey.aside.perimeter
    description: What a perimeter set aside.
    x-stream: BAILEY_ASIDE
    x-writer: perimeter
    messages:
      message.ignored: {$ref: "#/components/messages/message.ignored"}
  probe:
    address: bailey.probe
    description: Has the hosts try rungs. In a fleet only the operator may.
    x-writer: client
    messages:
      probe: {$ref: "#/components/messages/probe"}
  inbox:
    address: null
    description: The reply subject of a question.
    messages:
      position: {$ref: "#/components/messages/position"}

operations:
  request: {action: receive, channel: {$ref: "#/channels/request"}}
  checker: {action: send, channel: {$ref: "#/channels/checker"}}
  resolver: {action: send, channel: {$ref: "#/channels/resolver"}}
  perimeter: {action: send, channel: {$ref: "#/channels/perimeter"}}
  supervisor: {action: send, channel: {$ref: "#/channels/supervisor"}}
  audit: {action: send, channel: {$ref: "#/channels/audit"}}
  input: {action: receive, channel: {$ref: "#/channels/input"}}
  output: {action: send, channel: {$ref: "#/channels/output"}}
  reader:
    action: send
    channel: {$ref: "#/channels/reader"}
    reply: {channel: {$ref: "#/channels/inbox"}}
  door: {action: receive, channel: {$ref: "#/channels/door"}}
  mark: {action: receive, channel: {$ref: "#/channels/mark"}}
  marked: {action: send, channel: {$ref: "#/channels/marked"}}
  roster: {action: receive, channel: {$ref: "#/channels/roster"}}
  keys: {action: send, channel: {$ref: "#/channels/keys"}}
  heads: {action: send, channel: {$ref: "#/channels/heads"}}
  auditorAside: {action: send, channel: {$ref: "#/channels/auditorAside"}}
  perimeterAside: {action: send, channel: {$ref: "#/channels/perimeterAside"}}
  probe: {action: receive, channel: {$ref: "#/channels/probe"}}

components:
  parameters:
    tenant: {description: "Up to 32 of a-z 0-9 - _, starting with a letter or digit."}
    run: {description: "Up to 64 of A-Z a-z 0-9 - _, starting with a letter or digit."}

  messages:
    run.requested:
      name: bailey.run.requested.v1
      summary: Asks for a run. The event's id is the run id, and the first request with an id wins.
      headers: {$ref: "#/components/schemas/client"}
      payload: {$ref: json/bailey.run.requested.v1.schema.json}
    run.stop:
      name: bailey.run.stop.v1
      summary: Asks for a run to be stopped.
      headers: {$ref: "#/components/schemas/client"}
      payload: {$ref: json/bailey.run.stop.v1.schema.json}
    tool.revoke:
      name: bailey.tool.revoke.v1
      summary: Takes a tool from a running run.
      headers: {$ref: "#/components/schemas/client"}
      payload: {$ref: json/bailey.tool.revoke.v1.schema.json}
    run.admitted:
      name: bailey.run.admitted.v1
      summary: The request is valid, and within its ceiling or its parent.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.admitted.v1.schema.json}
    run.refused:
      name: bailey.run.refused.v1
      summary: The run may not go on.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.refused.v1.schema.json}
    run.queued:
      name: bailey.run.queued.v1
      summary: The run waits for a host.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.queued.v1.schema.json}
    run.placed:
      name: bailey.run.placed.v1
      summary: This process runs this attempt on this rung.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.placed.v1.schema.json}
    box.starting:
      name: bailey.box.starting.v1
      summary: A box starts once this is in the chain.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.box.starting.v1.schema.json}
    effect.allowed:
      name: bailey.effect.allowed.v1
      summary: An effect may happen, and the most that it can cost is reserved.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.effect.allowed.v1.schema.json}
    effect.denied:
      name: bailey.effect.denied.v1
      summary: An effect was refused.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.effect.denied.v1.schema.json}
    budget.charged:
      name: bailey.budget.charged.v1
      summary: What an effect cost.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.budget.charged.v1.schema.json}
    child.recalled:
      name: bailey.child.recalled.v1
      summary: A child's caller is gone, so the child is killed.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.child.recalled.v1.schema.json}
    checkpoint.saved:
      name: bailey.checkpoint.saved.v1
      summary: These files are durable.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.checkpoint.saved.v1.schema.json}
    box.exited:
      name: bailey.box.exited.v1
      summary: The program is over, and is not started again.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.box.exited.v1.schema.json}
    box.died:
      name: bailey.box.died.v1
      summary: The box is gone, and its program gave no status.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.box.died.v1.schema.json}
    box.lost:
      name: bailey.box.lost.v1
      summary: The box's host has been silent for a full lease.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.box.lost.v1.schema.json}
    run.reprovisioning:
      name: bailey.run.reprovisioning.v1
      summary: The run gets a new box, on its last checkpoint.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.reprovisioning.v1.schema.json}
    run.ended:
      name: bailey.run.ended.v1
      summary: The run's one outcome.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.run.ended.v1.schema.json}
    entry.chained:
      name: bailey.entry.chained.v1
      summary: One link of a run's chain. It holds the event that it records.
      headers: {$ref: "#/components/schemas/chained"}
      payload: {$ref: json/bailey.entry.chained.v1.schema.json}
    chain.sealed:
      name: bailey.chain.sealed.v1
      summary: The last line of a run's chain.
      headers: {$ref: "#/components/schemas/chained"}
      payload: {$ref: json/bailey.chain.sealed.v1.schema.json}
    seal.proved:
      name: bailey.seal.proved.v1
      summary: The place of a run's seal in the Merkle log. It is no line of the chain.
      headers: {$ref: "#/components/schemas/chained"}
      payload: {$ref: json/bailey.seal.proved.v1.schema.json}
    log.signed:
      name: bailey.log.signed.v1
      summary: A head of the Merkle log.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.log.signed.v1.schema.json}
    message.ignored:
      name: bailey.message.ignored.v1
      summary: A message that has no place in any chain.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.message.ignored.v1.schema.json}
    roster.changed:
      name: bailey.roster.changed.v1
      summary: The operator changes a tenant, a member or a host.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.roster.changed.v1.schema.json}
    mark.reached:
      name: bailey.mark.reached.v1
      summary: The auditor has chained all that came before a mark.
      headers: {$ref: "#/components/schemas/signed"}
      payload: {$ref: json/bailey.mark.reached.v1.schema.json}
    input:
      summary: A chunk of stdin. An empty one is the end.
      contentType: application/octet-stream
      headers: {$ref: "#/components/schemas/input"}
      payload: {$ref: "#/components/schemas/chunk"}
    output:
      summary: A chunk of stdout or stderr, signed with the context SUBJECT ATTEMPT STREAM OFFSET.
      contentType: application/octet-stream
      headers: {$ref: "#/components/schemas/output"}
      payload: {$ref: "#/components/schemas/chunk"}
    question:
      summary: Asks attached readers how far they have read. It has no body.
      contentType: text/plain
    visit:
      summary: A line of JSON, and then plain bytes, as is its signed answer. docs/events.md has the verbs.
      contentType: application/octet-stream
    position:
      summary: The last sequence of the output stream that this reader has read.
      contentType: text/plain
      payload: {type: string, pattern: "^[0-9]+$"}
    mark:
      summary: Asks the auditor to say when it has got this far. It has no body.
      contentType: text/plain
    probe:
      summary: The rungs to try. The results appear in the hosts' leases.
      contentType: application/json
      payload:
        type: object
        properties:
          rungs: {type: array, items: {type: string}}
          fresh: {type: boolean, description: Boot a box even where a result is remembered.}

  schemas:
    chunk: {type: string, format: binary, maxLength: 262144}
    number: {type: string, pattern: "^[0-9]+$"}
    contentType: {const: application/cloudevents+json}
    signature:
      type: string
      description: An Ed25519 public key and a signature, in hex.
      pattern: "^[0-9a-f]{64} [0-9a-f]{128}$"
    client:
      type: object
      properties:
        Content-Type: {$ref: "#/components/schemas/contentType"}
    signed:
      type: object
      required: [Bailey-Signature]
      properties:
        Content-Type: {$ref: "#/components/schemas/contentType"}
        Bailey-Signature: {$ref: "#/components/schemas/signature"}
    chained:
      type: object
      required: [Bailey-Signature]
      properties:
        Content-Type: {$ref: "#/components/schemas/contentType"}
        Bailey-Signature: {$ref: "#/components/schemas/signature"}
        Bailey-Type: {type: string, description: "The event's type. A hint: it is not signed."}
        Bailey-Opened: {type: string, description: "The sequence of the run's request in BAILEY_RUNS. A hint."}
        Bailey-Child: {const: "true", description: "Present if the run has a parent. A hint."}
    input:
      type: object
      required: [Bailey-Stream, Bailey-Attempt, Bailey-Offset]
      properties:
        Bailey-Stream: {const: stdin}
        Bailey-Attempt: {const: "1"}
        Bailey-Offset: {$ref: "#/components/schemas/number"}
    output:
      type: object
      required: [Bailey-Stream, Bailey-Attempt, Bailey-Offset, Bailey-Signature]
      properties:
        Bailey-Stream: {enum: [stdout, stderr]}
        Bailey-Attempt: {$ref: "#/components/schemas/number"}
        Bailey-Offset: {$ref: "#/components/schemas/number"}
        Bailey-Signature: {$ref: "#/components/schemas/signature"}
