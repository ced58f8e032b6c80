"""Rewrites prices.json. See "Refreshing the prices" in docs/money.md."""
import datetime
import importlib.metadata
import json
import pathlib
import re
import sys
import zipfile
from decimal import Decimal

from genai_prices.data import providers

MILLION = 1_000_000
DATE = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d)$")
# Newer than LiteLLM's table. The rest of what only genai-prices has is retired or sold by others.
FROM_GENAI_PRICES = {"gpt-6.3-astra"}
# In neither table. These are the list prices that Claude Code reports (`claude -p hi --output-format json`
# gives "costBasis": "list") when a local server answers it with a known usage.
CLAUDE_CODE = "2.1.358"
FROM_CLAUDE_CODE = {
    "claude-opus-5-6": {"": (4, 20, 0.2, 5, 8), "fast": (8, 40, 0.4, 10, 16)},
    "claude-sonnet-5-6": {"": (2, 10, 0.1, 2.5, 4)},
}


def from_claude_code(tiers):
    columns = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    rows = [{"tier": tier} | dict(zip(columns, prices)) for tier, prices in tiers.items()]
    return {"context_tokens": MILLION, "max_output_tokens": 128_000, "regional_percent": 110, "web_search": 0.01, "rows": rows}


def from_litellm(entry):
    starts = {int(m[1]) for key in entry if (m := re.search(r"_above_(\d+)k_tokens", key))}
    extra = entry.get("provider_specific_entry", {})
    rows = []
    for tier in ("", "flex", "priority", "ultrafast"):
        for start in sorted(starts | {0}):
            suffix = (f"_above_{start}k_tokens" if start else "") + (f"_{tier}" if tier else "")
            price = lambda key: entry[key + suffix] * MILLION if key + suffix in entry else None
            base, write = price("input_cost_per_token"), price("cache_creation_input_token_cost")
            if base is None:
                continue
            rows.append({
                "tier": tier, "above_tokens": start * 1000,
                "input": base, "output": price("output_cost_per_token"),
                "cache_read": price("cache_read_input_token_cost") or base,
                "cache_write": write or base,
                "cache_write_1h": price("cache_creation_input_token_cost_above_1hr")
                or price("cache_creation_input_token_cost_above_12hr") or (2 if write else 1) * base,
            })
    if "fast" in extra:
        scaled = lambda row: {k: v * extra["fast"] for k, v in row.items() if k not in ("tier", "above_tokens")}
        rows += [row | scaled(row) | {"tier": "fast"} for row in rows]
    uplifts = [v for k, v in entry.items() if k.startswith("regional_processing_uplift")]
    return {
        "context_tokens": entry.get("max_input_tokens"),
        "max_output_tokens": entry.get("max_output_tokens"),
        "regional_percent": 100 * max(uplifts + [extra.get("us", 0)]),
        "web_search": max(entry.get("search_context_cost_per_query", {}).values(), default=None),
        "audio_input": entry.get("input_cost_per_audio_token", 0) * MILLION,
        "audio_output": entry.get("output_cost_per_audio_token", 0) * MILLION,
        "rows": rows,
    }


def from_genai_prices(model):
    tiers = {"": model.prices}
    tiers |= {"priority": v.prices for v in model.price_variants if v.when == {"service_tier": "priority"}}
    rows = []
    for tier, p in tiers.items():
        for start in [0] + [t.start for t in p.input_mtok.tiers]:
            at = lambda price: ([price.base] + [t.price for t in price.tiers if t.start <= start])[-1]
            rows.append({
                "tier": tier, "above_tokens": start,
                "input": at(p.input_mtok), "output": at(p.output_mtok),
                "cache_read": at(p.cache_read_mtok), "cache_write": at(p.cache_write_mtok),
                "cache_write_1h": 2 * at(p.input_mtok),  # The source gives this in a comment.
            })
    return {"context_tokens": model.context_window, "web_search": model.prices.web_searches_kcount / 1000, "rows": rows}


def line(value):
    number = lambda d: int(d) if d == int(d) else float(round(d, 6))
    return json.dumps({k: v for k, v in value.items() if v and k != "rows"}, default=number)


wheel = pathlib.Path(sys.argv[1])
table = json.loads(zipfile.ZipFile(wheel).read("litellm/model_prices_and_context_window_backup.json"), parse_float=Decimal)
models = {
    name: from_litellm(entry) for name, entry in table.items()
    if entry.get("litellm_provider") in ("anthropic", "openai")
    and entry.get("mode") in ("chat", "responses") and "input_cost_per_token" in entry
}
for provider in providers:
    if provider.id in ("anthropic", "openai"):
        models |= {m.id: from_genai_prices(m) for m in provider.models if m.id in FROM_GENAI_PRICES - set(models)}
models = {name: from_claude_code(tiers) for name, tiers in FROM_CLAUDE_CODE.items()} | models
# A snapshot that costs what its alias does resolves to the alias, and so follows an override of it.
models = {n: m for n, m in models.items() if not DATE.search(n) or models.get(DATE.sub("", n), {}).get("rows") != m["rows"]}

head = line({"version": 1, "dated": str(datetime.date.today()), "sources": [
    f"LiteLLM {wheel.name.split('-')[1]} (MIT licence, Copyright (c) 2023 Berri AI)",
    f"genai-prices {importlib.metadata.version('genai-prices')} (MIT licence, Copyright (c) Pydantic Services Inc.)",
    f"the costs that Claude Code {CLAUDE_CODE} reports",
]})
body = ",\n".join(
    line({"model": name} | model)[:-1] + ', "rows": [\n  ' + ",\n  ".join(map(line, model["rows"])) + "]}"
    for name, model in sorted(models.items())
)
pathlib.Path(__file__).with_name("prices.json").write_text(f'{head[:-1]}, "models": [\n{body}\n]}}\n')
