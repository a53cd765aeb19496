from nodetop.reports import charts, html_charts
from nodetop.reports.page import Look, Page


def text(spans):
    return "".join(part for part, _ in spans)


def test_a_gap_a_zero_and_a_little_all_differ():
    assert text(charts.sparkline(Page(Look()), [None, 0, 0.01, 4, 8])) == "?_▁▅█"
    assert text(charts.sparkline(Page(Look(ascii=True)), [None, 0, 0.01, 8])) == "?_.#"


def test_layers_lie_on_each_other():
    layers = [([2, None, 0], ("a", "")), ([1, None, 4], ("b", ""))]
    assert [text(row) for row in charts.stacked(layers, 4, 4, 1)] == [
        " ?b",
        "b?b",
        "a?b",
        "a?b",
    ]


def test_an_area_is_broken_at_a_gap():
    path = html_charts.sparkline([1, None, 2], 2, width=30, height=10)["path"]
    assert path == "M0.0 10.0V5.0H10.0V10.0H0.0ZM20.0 10.0V0.0H30.0V10.0H20.0Z"
