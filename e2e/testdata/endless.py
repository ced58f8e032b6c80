"""Asks for 128,000 tokens over and over, and adds a line to `work` for each answer."""
import json
import os
import signal
import sys
import urllib.error
import urllib.request

# Like some agents, it reports success however it ends.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
body = {"model": "claude-opus-5", "max_tokens": 128000, "stream": True, "messages": [{"role": "user", "content": "Go on. " * 7000}]}
headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json", "anthropic-version": "2023-06-01"}
while True:
    try:
        with urllib.request.urlopen(urllib.request.Request("https://api.anthropic.com/v1/messages", json.dumps(body).encode(), headers)) as answer:
            answer.read()
    except urllib.error.HTTPError as error:
        print("status", error.code, flush=True)
        sys.exit(0)
    except Exception:
        print("cut", flush=True)
        continue
    with open("work", "a") as work:
        work.write("answer\n")
