import textwrap

import pytest

from nodetop.collect import parse, text
from nodetop.collect.pbs import BACKEND
from tests.collect.pbs.scenes import LAB, TORQUE, saved, scene
from tests.support import FIXTURES

FORMS = LAB / "forms"


def recognised(path):
    return BACKEND.recognise(text.without_prompts(text.read_text(path)))


@pytest.mark.parametrize(
    ("path", "question"),
    [
        (LAB / "saved/pbsnodes_av.txt", "nodes"),
        (LAB / "saved/qstat_ftw.txt", "jobs"),
        (LAB / "saved/pbs_rstat_f.txt", "reservations"),
        (LAB / "saved/qmgr_c_list-resource.txt", "resources"),
        (LAB / "saved/qmgr_c_list-sched.txt", "schedulers"),
        (FORMS / "release_pbsnodes_av.json", "nodes"),
        (FORMS / "release_qstat_Qf.json", "queues"),
        (FORMS / "release_qstat_Bf.json", "server"),
        (FORMS / "release_qstat_ft.json", "jobs"),
        (FORMS / "qmgr_c_print-server.txt", "configuration"),
        (FORMS / "qstat_ft_u_ada.txt", "job_table"),
        (TORQUE / "saved/pbsnodes_a.txt", "nodes"),
        (TORQUE / "saved/qstat_Bf.txt", "server"),
        (LAB / "truth.json", None),
        (LAB / "nodetop-0.7.json", None),
        (LAB / "README.md", None),
    ],
)
def test_names_the_question(path, question):
    assert recognised(path) == question


def test_claims_no_other_schedulers_output():
    others = [
        path for path in FIXTURES.glob("*/saved/*") if not path.parts[-3].startswith(("openpbs", "torque"))
    ]
    assert [path for path in others if recognised(path)] == []


@pytest.mark.parametrize(
    "imitation",
    [
        "n1\n    state = free\n    np = 4\n    ntype = cluster\n    status = slurmstate=idle\n",
        "Job Id:\t12\n\tJob_Name = x\n\tJob_Owner = ada@n1\n\tjob_state = R\n",
    ],
)
def test_leaves_the_output_of_slurms_wrappers(imitation):
    assert BACKEND.recognise(imitation) is None


def facts(capture, *tables):
    parsed = parse.parse(capture)
    return [sorted(sorted((k, str(v)) for k, v in row.items()) for row in parsed[table]) for table in tables]


@pytest.mark.parametrize(
    ("form", "tables"),
    [
        ("pbsnodes_av.json", ("nodes", "accelerators", "node_resources", "queue_nodes")),
        ("release_pbsnodes_av.json", ("nodes", "accelerators", "node_resources", "queue_nodes")),
        ("qstat_Qf.txt", ("queues", "limits", "access_rules", "queue_nodes")),
        ("qstat_Qf.json", ("queues", "limits", "access_rules", "queue_nodes")),
        ("release_qstat_Qf.json", ("queues", "limits", "access_rules", "queue_nodes")),
        ("qstat_Bf.txt", ("queues", "limits")),
        ("release_qstat_Bf.json", ("queues", "limits")),
        ("qstat_ft.txt", ("jobs", "allocations")),
        ("release_qstat_ft.json", ("jobs", "allocations")),
    ],
)
def test_each_form_of_one_state_gives_the_same_rows(form, tables):
    assert facts(scene(LAB, FORMS / form), *tables) == facts(scene(), *tables)


@pytest.mark.parametrize(
    "edit",
    [
        lambda listing: listing.replace("\t", " " * 8),
        lambda listing: textwrap.indent(listing, "    "),
        lambda listing: "qstat: warning: the licence ends in 9 days\n" + listing,
        lambda listing: listing.replace(" ", "\xa0"),
    ],
    ids=["tabs as spaces", "indented", "warning above", "no-break spaces"],
)
@pytest.mark.parametrize(("form", "table"), [("qstat_Qf.txt", "access_rules"), ("qstat_ft.txt", "jobs")])
def test_reads_pasted_text(form, table, edit):
    listing = (FORMS / form).read_text()
    assert facts(saved(edit(listing)), table) == facts(saved(listing), table)


def test_padding_does_not_split_a_wrapped_name():
    listing = (FORMS / "qstat_Qf.txt").read_text()
    assert facts(saved(listing.replace("\n", "  \n")), "access_rules") == facts(
        saved(listing), "access_rules"
    )
