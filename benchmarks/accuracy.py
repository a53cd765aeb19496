"""nodetop and `sbatch --test-only` against real submissions on busy Slurm sites. See docs/busy-sites.md."""

import argparse
import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tests.labs.common import packages
from tests.labs.handle import LabError
from tests.labs.slurm import install, sites
from tests.labs.slurm.cluster import version_in
from tests.labs.slurm.site import Version
from tests.labs.slurm.sites import edges, scripts
from tests.labs.slurm.sites.dice import Dice
from tests.live.busy import duel, offline
from tests.live.busy.by_id import ById
from tests.live.busy.cases import Run, score
from tests.live.busy.offers import Offers
from tests.live.busy.recipe import Recipe
from tests.live.busy.shrink import shrink
from tests.live.busy.starts import with_exact_plans, without_backlog

_DRAWN_FOR_EACH = 5


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    verbs = parser.add_subparsers(required=True)

    live = verbs.add_parser("run", help="start a site for each seed, ask, and submit")
    live.add_argument("seeds", type=int, nargs="+", metavar="SEED")
    live.add_argument("--site", action="append", choices=sites.BUSY, help="repeatable; by default, all")
    live.add_argument("--count", type=int, default=40, help="scripts for each site")
    live.add_argument("--twice", action="store_true", help="submit everything twice, to test the lab itself")
    live.add_argument("--edges", action="store_true", help="rare options together, on sites with no backlog")
    live.add_argument(
        "--likely", action="store_true", help="draw more scripts, and submit only those that may start"
    )
    live.add_argument(
        "--offers", action="store_true", help="submit the fixes and the lines of `where` instead"
    )
    live.add_argument(
        "--starts",
        choices=("alone", "behind"),
        help="compare start times with backfill's, without or with the backlog",
    )
    live.add_argument(
        "--setting", action="append", default=[], metavar="NAME=VALUE", help="of slurm.conf, for every site"
    )
    live.set_defaults(verb=_run)

    again = verbs.add_parser("judge", help="judge saved cases with today's code, without a lab")
    again.add_argument("files", type=Path, nargs="+", metavar="FILE")
    again.add_argument("--no-dry-run", action="store_true", help="from the snapshots alone")
    again.add_argument("--only", type=int, action="append", metavar="N", help="just this case; repeatable")
    again.set_defaults(verb=_judge)

    smaller = verbs.add_parser("shrink", help="turn a saved miss into a small recipe")
    smaller.add_argument("file", type=Path)
    smaller.add_argument("number", type=int)
    smaller.add_argument("recipe", type=Path, help="the file to write")
    smaller.add_argument("--minutes", type=float, default=10, help="how long to search")
    smaller.set_defaults(verb=_shrink)

    recipe = verbs.add_parser("recipe", help="play recipes, or saved cases again")
    recipe.add_argument("files", type=Path, nargs="+", metavar="FILE")
    recipe.set_defaults(verb=_play_recipes)

    for verb in (live, recipe):
        verb.add_argument("--by-id", action="store_true", help="ask about each job once it is waiting")
        verb.add_argument("--no-ask", action="store_true", help="leave nodetop's answers to `judge`")
        verb.add_argument(
            "--save", type=Path, metavar="FOLDER", help="keep the cases, for `judge` and `shrink`"
        )
    for verb in (live, smaller, recipe):
        verb.add_argument("--slurm", type=Path, metavar="FOLDER", help="a Slurm to use in place of Debian's")
    return parser


def _version(options: argparse.Namespace) -> Version:
    packages.install(install.PACKAGES)
    return version_in(options.slurm)


def _named(stem: str, version: Version) -> str:
    return f"{stem}-{version[0]}.{version[1]:02d}"


def _run(options: argparse.Namespace) -> Iterator[Run]:
    version = _version(options)
    given = {line.partition("=")[0] for line in options.setting}
    for seed in options.seeds:
        for kind in options.site or sites.BUSY:
            name, site = _named(f"{kind}-{seed}", version), sites.busy(kind, seed, version)
            kept = [line for line in site.settings if line.partition("=")[0] not in given]
            site = replace(site, settings=[*kept, *options.setting])
            draw = edges.draw if options.edges else scripts.draw
            count = options.count * (_DRAWN_FOR_EACH if options.likely else 1)
            drawn = draw(Dice(f"scripts {kind} {seed}", version), site, count)
            if options.edges:
                name, site = f"edges-{name}", replace(site, pending=[], running=site.running[::2])
            if options.starts:
                name, site = f"starts-{options.starts}-{name}", with_exact_plans(site)
                site = without_backlog(site) if options.starts == "alone" else site
            how = {"ask": not options.no_ask, "record": bool(options.save), "twice": options.twice}
            try:
                with duel.started(site, options.slurm) as lab:
                    if options.likely:
                        name, drawn = f"likely-{name}", lab.likely_to_start(drawn)[: options.count]
                    if options.offers:
                        run = Offers(lab.lab, site).paste_all(
                            f"offers-{name}", drawn, record=bool(options.save)
                        )
                    else:
                        run = (ById(lab.lab, site) if options.by_id else lab).run(name, drawn, **how)
            except LabError as error:  # A generated site may be one that Slurm refuses.
                print(f"{name} is not scored: {error}", flush=True)
                continue
            if options.save:
                run.save(options.save)
            yield run


def _judge(options: argparse.Namespace) -> Iterator[Run]:
    for run in map(Run.read, options.files):
        run.cases = [case for case in run.cases if not options.only or case.number in options.only]
        offline.judge(run, with_dry_runs=not options.no_dry_run)
        yield run


def _shrink(options: argparse.Namespace) -> Iterator[Run]:
    run = Run.read(options.file)
    run.cases = [case for case in run.cases if case.number == options.number]
    offline.judge(run)
    if not any(case.miss for case in run.cases):
        raise LabError(f"{options.file} has no case {options.number} that nodetop misses")
    shrink(run.site, run.cases[0], options.slurm, 60 * options.minutes).write(options.recipe)
    print(options.recipe.read_text())
    return iter(())


def _play_recipes(options: argparse.Namespace) -> Iterator[Run]:
    version = _version(options)
    for path in options.files:
        is_saved = path.suffix == ".gz"
        recipe = Recipe.of(Run.read(path)) if is_saved else Recipe.read(path)
        name = _named(re.sub(r"(-\d\d\.\d\d)?\.json(\.gz)?$", "", path.name), version)
        with duel.started(recipe.site, options.slurm) as lab:
            drawn = [request.script for request in recipe.requests]
            asker = ById(lab.lab, recipe.site) if options.by_id else lab
            run = asker.run(name, drawn, ask=not options.no_ask, record=bool(options.save))
        for request, case in () if options.by_id else zip(recipe.requests, run.cases, strict=True):
            if case.outcome != request.outcome:
                print(
                    f"{run.name} #{case.number} the recipe says {request.outcome}, and Slurm {case.outcome}"
                )
        if options.save:
            run.save(options.save)
        yield run


def main() -> None:
    arguments = sys.argv[1:] or ["1"]
    options = _parser().parse_args(["run", *arguments] if arguments[0].isdecimal() else arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab is taken down
    runs = []
    try:
        for run in options.verb(options):
            for case in run.cases:
                if case.miss or not case.is_steady:
                    print(f"{run.name} #{case.number} {case}")
            print(score(run.name, run.cases), flush=True)
            runs.append(run.cases)
    except (LabError, OSError) as error:
        sys.exit(f"accuracy: {error}")
    if len(runs) > 1:
        print(score("all", [case for cases in runs for case in cases]))


if __name__ == "__main__":
    main()
