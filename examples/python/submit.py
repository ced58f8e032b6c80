#!/usr/bin/env python3
"""Submits a run with nats-py and cloudevents, and prints its chain until that is sealed.

It exits 0 if the run met its goal. It checks no signature: `bailey audit verify RUN` does.

    pip install -r requirements.txt
    python3 submit.py fleet/members/tenant-acme echo hello

The manifest names no image, so the tenant's ceiling must allow the host's root.
"""

import asyncio
import json
import secrets
import ssl
import sys
from pathlib import Path

import nats
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from nats.js import JetStreamContext

MANIFEST = {"grant": {"filesystem": "ReadWrite", "network": "None", "exec": "Sandboxed"}}


async def submit(js: JetStreamContext, tenant: str, run: str, argv: list[str]) -> None:
    """The first request with an id wins, so it is safe to call this again."""
    request = CloudEvent(
        attributes={
            "type": "bailey.run.requested.v1",
            "source": "examples/python",
            "id": run,
            "datacontenttype": "application/json",
            # Every event of the run joins this trace. Pass your own, if you have one.
            "traceparent": f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01",
        },
        data={"manifest": MANIFEST, "program": {"argv": argv}},
    )
    headers = {"Content-Type": "application/cloudevents+json"}
    await js.publish(f"bailey.request.{tenant}.{run}", JSONFormat().write(request), headers=headers)


async def follow(js: JetStreamContext, tenant: str, run: str) -> dict:
    """Returns the data of the run's run.ended."""
    # A tenant's audit stream is a mirror, which cannot be found by its subjects.
    chain = await js.subscribe(f"bailey.audit.{tenant}.{run}", stream="BAILEY_AUDIT", ordered_consumer=True)
    ended = {}
    async for message in chain.messages:
        event = JSONFormat().read(CloudEvent, message.data)
        if event.get_type() == "bailey.chain.sealed.v1":
            return ended
        entry = event.get_data()
        kind = entry.get("event", {}).get("type", "-")
        print(entry["seq"], entry["verdict"], kind, flush=True)
        # Only an accepted entry counts.
        if entry["verdict"] == "accepted" and kind == "bailey.run.ended.v1":
            ended = entry["event"]["data"]
    raise ConnectionError("the subscription ended before the seal")


async def main(creds: Path, argv: list[str]) -> int:
    member = json.loads((creds / "member.json").read_text())
    connection = await nats.connect(
        member["servers"],
        user_credentials=str(creds / "nats.creds"),
        tls=ssl.create_default_context(cafile=creds / "ca.pem"),
    )
    try:
        js, run = connection.jetstream(), f"py-{secrets.token_hex(8)}"
        print("run", run)
        await submit(js, member["tenant"], run, argv)
        ended = await follow(js, member["tenant"], run)
    finally:
        await connection.close()
    print("sealed:", ended["outcome"])
    if "problem" in ended:
        print(json.dumps(ended["problem"]))
    return 0 if ended["outcome"] == "GoalMet" else 1


if __name__ == "__main__":
    if len(sys.argv) < 3:
        print(f"usage: {sys.argv[0]} TENANT_CREDENTIAL COMMAND...", file=sys.stderr)
        sys.exit(2)
    sys.exit(asyncio.run(main(Path(sys.argv[1]), sys.argv[2:])))
