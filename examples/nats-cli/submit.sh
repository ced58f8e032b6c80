#!/usr/bin/env bash
# Submits a run with the nats CLI and jq, and prints its chain until that is sealed.
# It exits 0 if the run met its goal. It checks no signature: `bailey audit verify RUN` does.
#
#   ./submit.sh fleet/members/tenant-acme echo hello
#
# The manifest names no image, so the tenant's ceiling must allow the host's root.
set -euo pipefail
[[ $# -ge 2 ]] || { echo "usage: $0 TENANT_CREDENTIAL COMMAND..." >&2; exit 2; }
creds=$1
shift

NATS_URL=$(jq -r '.servers | join(",")' "$creds/member.json")
export NATS_URL NATS_CREDS=$creds/nats.creds NATS_CA=$creds/ca.pem
tenant=$(jq -r .tenant "$creds/member.json")
run=cli-$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')
echo "run $run"

# The event's id is the run id. The first request with an id wins, so it is safe to send again.
jq -nc --arg run "$run" '{
	specversion: "1.0", type: "bailey.run.requested.v1", source: "examples/nats-cli", id: $run,
	data: {
		manifest: {grant: {filesystem: "ReadWrite", network: "None", exec: "Sandboxed"}},
		program: {argv: $ARGS.positional}
	}
}' --args -- "$@" | nats publish "bailey.request.$tenant.$run" --jetstream --force-stdin --no-templates --quiet \
	--header Content-Type:application/cloudevents+json >/dev/null

exec 3< <(exec nats subscribe "bailey.audit.$tenant.$run" --stream BAILEY_AUDIT --all --raw)
trap 'kill $! 2>/dev/null' EXIT

# Only an accepted entry counts. A refusal's problem says why, and how to mend it.
jq -nr --unbuffered 'foreach inputs as $message (null;
	if $message.data.verdict == "accepted" and $message.data.event.type == "bailey.run.ended.v1" then $message.data.event.data else . end;
	if $message.type == "bailey.chain.sealed.v1" then
		"sealed: \(.outcome)", (.problem // empty | tojson), if .outcome == "GoalMet" then halt else "" | halt_error(1) end
	else
		$message.data | "\(.seq) \(.verdict) \(.event.type // "-")"
	end
), ("the subscription ended before the seal\n" | halt_error(1))' <&3
