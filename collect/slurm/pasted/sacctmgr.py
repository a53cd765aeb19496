"""The tables that sacctmgr prints without --parsable2: padded, and with long values cut."""

import re

from nodetop.collect.slurm.pasted.listings import Listings
from nodetop.collect.slurm.records import Fields

_HEAD = re.compile(r"^( *[A-Z].*)\n(-+(?: -+)+) *$", re.MULTILINE)
_CUT_TITLES = {
    "GrpTRESRunMin": "GrpTRESRunMins",
    "MaxTRESPerNod": "MaxTRESPerNode",
    "Par Name": "ParentName",
}
_NAMES = ("Name", "Account", "User", "Cluster", "Partition", "ParentName", "Def Acct", "Def QOS")


def _read(text: str) -> tuple[list[str], list[Fields]]:
    if not (head := _HEAD.search(text, 0, 8000)):
        return [], []
    spans = [slice(*dashes.span()) for dashes in re.finditer("-+", head[2])]
    titles = [_CUT_TITLES.get(title, title) for title in (head[1][span].strip() for span in spans)]
    lines = filter(str.strip, text[head.end() :].split("\n"))
    return titles, [
        {title: line[span].strip() for title, span in zip(titles, spans, strict=True)} for line in lines
    ]


def subject(text: str) -> str | None:
    """The question that the same listing would answer with -P."""
    titles = set(_read(text[:8000])[0])
    if {"User", "Def Acct"} <= titles:
        return "users"
    if {"Account", "User"} <= titles and not titles & {"JobID", "RawShares", "Login"}:
        return "associations"
    is_qos = (
        "Name" in titles
        and "Server" not in titles
        and any(re.match("Priority|Flags|Max|Grp", title) for title in titles)
    )
    return "qos" if is_qos else None


def parsable(rows: list[Fields], titles: list[str]) -> str:
    lines = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    return "".join("|".join(cells) + "\n" for cells in lines)


def add(listings: Listings, text: str, user: str | None) -> None:
    titles, rows = _read(text)
    cut = [(row, title) for row in rows for title in titles if row[title].endswith("+")]
    for row, title in cut:
        if title == "User" and user and user.startswith(row[title][:-1]):
            row[title] = user
        elif title not in _NAMES:
            row[title] = row[title].rpartition(",")[0]
    if any(title == "QOS" for _, title in cut):
        # Part of a list would shut the user out of the rest.
        titles.remove("QOS")
    if cut:
        columns = ", ".join(dict.fromkeys(title for _, title in cut))
        listings.lacks.append(("limits", f"sacctmgr cut values short under {columns}; with -P it cuts none"))
    listings.texts[str(subject(text))] = parsable(rows, titles)
    if subject(text) == "users" and "Account" in titles:
        listings.texts.setdefault("associations", parsable(rows, titles))
        listings.lacks.append(("limits", "`sacctmgr show user withassoc` lists only some of the limits"))
