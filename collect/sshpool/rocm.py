"""rocm-smi's --json and --csv output."""

import csv
import json
import re
from typing import Any

from nodetop.collect.sshpool.machine import Card, Machine
from nodetop.collect.units import count, size

_CARD = re.compile(r"card[0-9]+")
_JSON_START = re.compile(r'^\s{0,80}\{\s{0,80}"(?:card[0-9]+|system)"\s*:\s*\{', re.MULTILINE)
_CSV_START = re.compile(r"^device,.*\ncard[0-9]+,", re.MULTILINE)


def recognise(text: str) -> str | None:
    head = text[:16384]
    return "rocm" if _CSV_START.search(head) or (_JSON_START.search(head) and '"card' in head) else None


def _sections(text: str) -> dict[str, Any]:
    if start := _CSV_START.search(text):
        try:
            return {row["device"]: row for row in csv.DictReader(text[start.start() :].splitlines())}
        except csv.Error as error:
            raise ValueError(str(error)) from None
    if start := _JSON_START.search(text):
        sections: dict[str, Any] = json.JSONDecoder().raw_decode(text[start.start() :].lstrip())[0]
        return sections
    raise ValueError("not a listing of GPUs")


def _card(key: str, section: dict[str | None, Any]) -> Card:
    values = {name.lower(): str(value) for name, value in section.items() if name and value is not None}
    names = (values.get(name, "N/A") for name in ("card series", "device name"))
    return Card(
        {key},
        model=next((name for name in names if name != "N/A" and not name.startswith("0x")), None),
        total_bytes=size(values.get("vram total memory (b)"), 1),
        used_bytes=size(values.get("vram total used memory (b)"), 1),
        busy_percent=count(values.get("gpu use (%)")),
    )


def read(text: str, machine: Machine) -> None:
    sections = _sections(text)
    machine.merge([_card(key, section) for key, section in sections.items() if _CARD.fullmatch(key)])
    for key, value in sections.get("system", {}).items():
        # Name, number of GPUs, bytes of their memory, and two more. It does not say which GPUs.
        parts = str(value).rsplit(", ", 4)
        pid = count(str(key).removeprefix("PID")) if str(key).startswith("PID") else None
        if pid is not None and len(parts) == 5 and (cards := count(parts[1])):
            process = machine.process(pid)
            process.name = parts[0]
            process.gpu_bytes |= {f"untold{n}": size(parts[2], 1) for n in range(min(cards, len(sections)))}
