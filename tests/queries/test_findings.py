"""Each cause is given its own code, so that the cure that goes with it is the right one."""

from tests.queries.scene import GIB, Scene


def test_what_a_queue_holds_against_a_request():
    scene = Scene()
    scene.queue("booked", needs_reservation=True)
    scene.queue("lenient", needs_reservation=True, enforce_part_limits="NO")
    scene.queue("unread", accepts_jobs=None)
    for name in ("open", "booked", "lenient", "unread"):
        scene.node(name)
    scene.check(
        ("open", {}, "starts"),
        ("open", {"reservation": "nosuch"}, "rejected"),
        ("booked", {}, "rejected REQUIRES_RESERVATION"),
        ("lenient", {}, "stuck REQUIRES_RESERVATION"),
        ("unread", {}, "unknown"),
    )


def test_a_name_is_not_called_unknown_when_its_listing_is_missing():
    scene = Scene()
    scene.node("open")
    for fact in ("queues", "reservations"):
        scene.add("gaps", fact=fact, cause="failed", detail="it timed out", prevents_start=False)
    scene.check(("other", {}, "unknown"), ("open", {"reservation": "other"}, "unknown"))


def test_a_limit_is_named_by_what_it_measures():
    scene = Scene()
    for name in ("least", "minutes", "node", "submitted", "host", "spared"):
        scene.node(name)
    scene.limit("least", "cpus", "job_min", 2, queues=["least"], when_too_big="rejected")
    scene.limit("minutes", "cpus", "job_minutes", 59, queues=["minutes"], when_too_big="rejected")
    scene.limit("node", "cpus", "node", 2, queues=["node"], when_too_big="rejected")
    scene.limit("submitted", "jobs", "submitted", 2, queues=["submitted"], when_too_big="rejected")
    scene.limit("host", "memory_bytes", "running", 4 * GIB, hosts=["host"], per_host=True)
    scene.limit("others", "cpus", "job", 5, queues_excluded=["spared"], when_too_big="rejected")
    scene.check(
        ("least", {}, "rejected QUEUE_MIN_CPU"),
        ("minutes", {}, "rejected QUEUE_MAX_CPU_MINUTES"),
        ("node", {"cpus_per_task": 3}, "rejected MAX_CPU_NODE"),
        ("submitted", {"job_count": 3}, "rejected MAX_SUBMITTED_GROUP"),
        ("host", {"memory_per_node_bytes": 4 * GIB}, "starts"),
        ("host", {"memory_per_node_bytes": 5 * GIB}, "stuck"),
        ("spared", {"cpus_per_task": 6}, "starts"),
        ("least", {"cpus_per_task": 6}, "rejected MAX_CPU_JOB"),
    )
