import pytest
from rich.cells import cell_len

from nodetop.reports.page import BAD, SCALE, Column, Look, Page, meter


def drawn(cell):
    return "".join(text for text, _ in cell)


@pytest.mark.parametrize(
    ("part", "bar"),
    [(0, "░░░░░░░░░░"), (2, "▏░░░░░░░░░"), (88, "█████░░░░░"), (175.9, "█████████▉"), (176, "██████████")],
)
def test_a_little_is_not_nothing_and_nearly_all_is_not_all(part, bar):
    assert drawn(meter(part, 176)) == bar


def test_red_is_not_on_the_scale():
    assert BAD not in SCALE


def test_an_empty_column_is_dropped_and_an_empty_cell_is_a_dash():
    page = Page(Look(60))
    page.table(
        [Column("name"), Column("none"), Column("n", True)], [["日本語", None, "10"], ["é", None, None]]
    )
    assert page.text() == "name     n\n日本語  10\né        —\n"
    assert len({cell_len(line) for line in page.text().splitlines()}) == 1


@pytest.mark.parametrize("width", range(24, 60, 5))
def test_flags_and_hosts_never_break_at_a_hyphen(width):
    page = Page(Look(width))
    page.prose("refused by sbatch --test-only on gpu-a-0001 and again by sbatch --test-only on gpu-a-0002")
    assert [word for word in page.text().split() if "-" in word] == [
        "--test-only",
        "gpu-a-0001",
        "--test-only",
        "gpu-a-0002",
    ]
