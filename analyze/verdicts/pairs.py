"""Which changes to try together, where no single one starts a job."""

from itertools import combinations

from nodetop.analyze.verdicts.changes import Change
from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import Judgement

_MOST_PAIRS = 300
# No mere shape brings a job within backfill's reach. These kinds of change can.
_OTHER_LINES = {"queue", "account", "reservation", "hold"}
# The requests that a list refuses for who asks, which no other shape would change.
_SHUT_OUT = """
select request_id from _candidates group by request_id
having bool_and(policy_id in (select policy_id from _access_findings where list_contains(?, code)))
"""
_NOT_IN_QUEUE = ["ACCOUNT_NOT_ALLOWED", "GROUP_NOT_ALLOWED", "USER_NOT_ALLOWED"]
_BOOKED = """
select distinct queue, reservation
from (select reservation, unnest(nodes) as node from reservations) inner join queue_nodes using (node)
"""


def _combined(own: list[Change], moves: list[Change], booked: set[tuple[str, str]]) -> list[Change]:
    """`booked` has each queue and reservation that share a node."""
    pairs = sorted((a + b for a, b in combinations(own, 2) if a.kinds != b.kinds), key=lambda one: one.cost)
    # The smallest of each kind is the likeliest to fit elsewhere, and all of them together the last resort.
    least = list({change.kinds: change for change in sorted(own, key=lambda one: one.cost)}.values())
    shrunk = [change for change in least if change.kinds not in (("reservation",), ("nodes",))]
    anywhere = [change for change in least if change.kinds != ("reservation",)]
    moved = [
        move + change
        for move in moves
        for change in own
        if "queue" not in move.kinds
        or change in anywhere
        or (move.fields["queues"][0], change.fields.get("reservation")) in booked
    ]
    every = [sum(shrunk[1:], shrunk[0])] if len(shrunk) > 2 else []
    return pairs[:_MOST_PAIRS] + moved[:_MOST_PAIRS] + every


def worth_trying(question: Question, best: Judgement, own: list[Change], moves: list[Change]) -> list[Change]:
    """`question` has judged `own + moves`, and shown which queues and reservations are for others."""
    closed, reserved = (
        {row["request_id"] for row in question.rows(_SHUT_OUT, [codes])}
        for codes in (_NOT_IN_QUEUE, ["RESERVATION_DENIED"])
    )
    usable = [change for number, change in enumerate(own) if number not in reserved]
    open_moves = [move for number, move in enumerate(moves, len(own)) if number not in closed]
    booked = {(row["queue"], row["reservation"]) for row in question.rows(_BOOKED)}
    # Another account may be let into a reservation.
    pairs = _combined(usable, open_moves, booked) + [
        moves[0] + change for change in own if change not in usable
    ]
    if any(blocker.code == "BACKFILL_DEPTH" for blocker in best.blockers):
        return [pair for pair in pairs if _OTHER_LINES.intersection(pair.kinds)]
    return pairs
