#!/usr/bin/env python3
"""Verify the output of `bailey audit export`. Written from docs/formats.md alone."""
import argparse
import base64
import hashlib
import json
import re
import sys

try:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
except ImportError:
    sys.exit("verify.py: needs the cryptography package (Debian's python3-cryptography)")

MAX_LINE = 1 << 20
HEX, NUMBER = "[0-9a-f]{64}", "0|[1-9][0-9]{0,18}"
PROOF = (rf',"proof":\{{"index":({NUMBER}),"hashes":(\[(?:"{HEX}"(?:,"{HEX}")*)?\]),'
         rf'"checkpoint":("(?:[^"\\]|\\[n"\\])*"),"key":"({HEX})"\}}\}}')
NOTE = rf"(([^\n]+)\n({NUMBER})\n([A-Za-z0-9+/]{{43}}=)\n)\n((?:— [^ \n]+ [A-Za-z0-9+/]+=*\n)+)"


def need(ok, why):
    if not ok:
        raise ValueError(why)
    return ok


def sha256(data):
    return hashlib.sha256(data).digest()


def signed(key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, message)
        return True
    except (InvalidSignature, ValueError):
        return False


def parse(line):
    try:  # Python would take NaN, which is not JSON.
        obj = json.loads(line, parse_constant=lambda _: need(False, "not JSON"))
    except (ValueError, RecursionError):
        obj = None
    need(isinstance(obj, dict), "not a JSON object")
    return obj


def check_entry(line, entry, tenant, run, count, head):
    """Return the entry's hash, and whether it ends the run."""
    need(type(entry.get("v")) is int and entry["v"] == 1, "not an entry of format 1")  # True == 1
    body, claimed = need(re.fullmatch(rf'(.*),"hash":"({HEX})"\}}', line), "the entry does not end with its hash").groups()
    need(sha256(f"bailey.audit.entry.v1\0{body}}}".encode()).hex() == claimed, "the entry's hash is wrong")
    need(isinstance(tenant, str) and isinstance(run, str), "the entry has no tenant or no run")
    need((entry.get("tenant"), entry.get("run")) == (tenant, run), "the entry is of another run")
    need(type(entry.get("seq")) is int and entry["seq"] == count, f"seq should be {count}")
    need(entry.get("prev_hash") == head, "prev_hash is not the hash of the entry before")
    message, event = entry.get("message"), entry.get("event")
    return claimed, (entry.get("verdict") == "accepted" and isinstance(message, dict) and isinstance(event, dict)
                     and message.get("subject") == f"bailey.event.{tenant}.{run}.supervisor"
                     and event.get("type") == "bailey.run.ended.v1")


def root(leaf, index, size, hashes):
    need((size == 1) == (not hashes), "the proof has the wrong number of hashes")
    if size == 1:
        return leaf
    k, top, rest = 1 << (size - 1).bit_length() - 1, bytes.fromhex(hashes[-1]), hashes[:-1]
    if index < k:
        return sha256(b"\1" + root(leaf, index, k, rest) + top)
    return sha256(b"\1" + top + root(leaf, index - k, size - k, rest))


def check_proof(bare, proof):
    """Return the key that signed the checkpoint."""
    index, hashes, note, key = need(re.fullmatch(PROOF, proof), "the proof is malformed").groups()
    text, origin, size, want, lines = need(re.fullmatch(NOTE, json.loads(note)), "the checkpoint is malformed").groups()
    key_id = sha256(f"{origin}\n\1".encode() + bytes.fromhex(key))[:4]
    # Lines under other names, such as a witness's, are passed over.
    blobs = [base64.b64decode(b64) for name, b64 in re.findall("— ([^ ]+) (.+)", lines) if name == origin]
    need(any(b[:4] == key_id and signed(key, b[4:], text.encode()) for b in blobs), "the checkpoint is not signed by the proof's key")
    need(int(index) < int(size) < 1 << 62, "the proof's index or the checkpoint's size is out of range")
    got = root(sha256(b"\0" + bare.encode()), int(index), int(size), json.loads(hashes))
    need(got == base64.b64decode(want), "the proof does not lead to the checkpoint's root")
    return key


def check_seal(line, tenant, run, count, head):
    """Return the seal's key, and the proof's or None."""
    before, mark, after = line.partition(',"proof":')
    bare = before + "}" if mark else line
    # Matched as text, because the same bytes are the tree's leaf.
    start = re.escape(f'{{"v":1,"tenant":"{tenant}","run":"{run}","entries":{count},"head":"{head}","seal":"')
    key, signature = need(re.fullmatch(start + rf'({HEX}) ({HEX}{HEX})"\}}', bare), "the seal is malformed, or is not of these entries").groups()
    message = b"bailey.message.v1\0bailey.audit.seal.v1\0" + sha256(f"{tenant}\n{run}\n{count}\n{head}\n".encode())
    need(signed(key, bytes.fromhex(signature), message), "the seal's signature is wrong")
    return key, check_proof(bare, mark + after) if mark else None


def verify(file, key):
    """Return the verdict and its explanation."""
    tenant = run = sealer = prover = None
    count, head, ended = 0, "0" * 64, False
    # A bounded read, so that a file with no newline cannot fill the memory.
    for number, raw in enumerate(iter(lambda: file.readline(MAX_LINE + 2), b""), 1):
        try:
            need(len(raw.removesuffix(b"\n").removesuffix(b"\r")) <= MAX_LINE, "longer than 1 MiB")
            if not (line := raw.strip().decode()):
                continue
            need(not sealer, "follows the seal")
            obj = parse(line)
            if "seal" in obj:
                need(ended, "a seal, but no entry has ended the run")
                sealer, prover = check_seal(line, tenant, run, count, head)
                continue
            need(not ended, "an entry after the end of the run")
            if count == 0:
                tenant, run = obj.get("tenant"), obj.get("run")
            head, ended = check_entry(line, obj, tenant, run, count, head)
            count += 1
        except ValueError as error:
            return "broken", f"line {number}: {'not UTF-8 text' if isinstance(error, UnicodeError) else error}"
    if not sealer:
        return "incomplete", f"no seal after entry {count - 1}" if count else "the file is empty"
    proof = "no proof" if not prover else "proof verified" if prover == key else f"proof unauthenticated (key {prover})"
    verdict = "unauthenticated" if not key else "verified" if sealer == key else "wrong_key"
    # The file chose the names, so escape them before they reach a terminal.
    return verdict, f"run {ascii(f'{tenant}/{run}')}, {count} entries, sealed by {sealer}; {proof}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.error = lambda why: parser.exit(2, f"verify.py: {why}\n")
    parser.add_argument("export", metavar="EXPORT")
    parser.add_argument("--key", metavar="HEX", type=str.lower, help="the auditor's public key")
    args = parser.parse_args()
    if args.key is not None and not re.fullmatch(HEX, args.key):
        parser.error("--key must be 64 hex digits")
    try:
        with open(args.export, "rb") as file:
            verdict, why = verify(file, args.key)
    except OSError as error:
        parser.error(f"cannot read {args.export!r}: {error.strerror}")
    print(f"{verdict}: {why}")
    return 0 if verdict in ("verified", "unauthenticated") else 8


if __name__ == "__main__":
    sys.exit(main())
