"""Which changes are tried for a job that does not start."""

from nodetop.analyze.verdicts import why
from nodetop.collect.request import Request
from tests.queries.scene import HOUR, Scene, hours


def test_queues_of_other_users_do_not_crowd_out_a_fix():
    scene = Scene()
    scene.node("asked", cpus_allocated=8)
    for number in range(300):
        scene.queue(f"private-{number}")
        scene.add(
            "access_rules", queue=f"private-{number}", effect="allow", users=["bob"], outcome="rejected"
        )
    scene.node("spare", cpus_allocated=7)
    [fix] = why.why(scene.open(), Request(queues=("asked",), cpus_per_task=8)).body["fixes"]
    assert (fix["queue"], sorted(fix["kinds"])) == ("spare", ["cpus", "queue"])


def test_a_fix_may_name_a_reservation_in_another_queue():
    scene = Scene()
    scene.node("asked", cpus_allocated=8)
    for name in ("first", "mine", "last"):
        scene.node(name, cpus_allocated=8 * (name != "mine"))
        scene.add("reservations", reservation=name, starts_at=hours(-1), ends_at=hours(9), nodes=[name])
    [fix] = why.why(scene.open(), Request(queues=("asked",), walltime_seconds=HOUR)).body["fixes"]
    assert fix["change"] == "use the partition mine, and use the reservation mine"
