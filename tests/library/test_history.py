import pytest

from nodetop import Cluster, History, SourceError, UsageError
from tests.library.stores import HOUR, START, fill


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("store"))


def test_any_instant_is_a_cluster(store):
    history = History.open(store, user="ada")
    assert history.times == tuple(START + at * HOUR for at in range(5)) and history.clusters == ("lab",)
    assert not history.at(START + 2.5 * HOUR).nodes["gn-07"].schedulable
    assert history.at().nodes["gn-07"].schedulable
    assert Cluster.replay(START + 1.5 * HOUR, store=store).captured_at == START + HOUR
    with pytest.raises(SourceError, match="no snapshot by then"):
        history.at(START - HOUR)


def test_sql_and_trend_cover_the_chosen_stretch(store):
    with History.open(store, since=START + HOUR, until=START + 3 * HOUR) as history:
        out = "select count(*) from node_capacity where node = $node and not is_schedulable"
        assert history.sql(out, {"node": "gn-07"}).item() == 2
        models = history.trend("model", step=HOUR)
        h100 = models.filter(model="H100")
        assert h100["effective_free_accelerators"].to_list() == [4, 0, 0]
        assert tuple(h100["time"]) == history.times
        assert history.trend(step="1h")["nodes"].to_list() == [60] * 3
        with pytest.raises(UsageError, match="step"):
            history.trend(step="often")


def test_a_missing_store_is_our_error(tmp_path):
    with pytest.raises(SourceError):
        History.open(tmp_path / "nothing")


def test_diff_and_alerts_find_the_node_that_went_down(store):
    history = History.open(store, user="ada")
    changes = history.at(START).diff(history.at(START + 2 * HOUR)).changes
    assert [(change.name, change.change) for change in changes if change.kind == "nodes"] == [
        ("gn-07", "went_out")
    ]
    [alert] = [alert for alert in history.alerts("node_out") if alert.subject == "gn-07"]
    assert (alert.since, alert.until) == (START + 2 * HOUR, START + 4 * HOUR)
    assert "gn-07" not in [
        alert.subject for alert in history.alerts("node_out", settings={"node_out.for": 3 * HOUR})
    ]
