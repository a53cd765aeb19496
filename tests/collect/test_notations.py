"""Host lists, sizes and times."""

import contextlib

import pytest
from ClusterShell.NodeSet import NodeSet
from hypothesis import given
from hypothesis import strategies as st

from nodetop.collect import hostlist, units
from nodetop.collect.text import NotTextError, decode, printable, without_prompts

hosts = st.lists(
    st.builds(
        lambda stem, number, width, tail: f"{stem}{number:0{width}d}{tail}",
        st.sampled_from(["n", "cn-", "r2n"]),
        st.integers(0, 120),
        st.integers(1, 3),
        st.sampled_from(["", "", "-ib"]),
    )
    | st.just("login"),
    max_size=40,
)


@given(hosts)
def test_clustershell_reads_our_lists_as_we_meant_them(names):
    assert set(NodeSet(hostlist.collapse(names))) == set(names)
    assert sorted(hostlist.expand(hostlist.collapse(names))) == sorted(set(names))


@given(hosts)
def test_we_read_clustershells_lists(names):
    assert set(hostlist.expand(str(NodeSet.fromlist(names)))) == set(names)


def test_order_is_kept():
    assert hostlist.expand("z[9-10],a[2,1]x[01-02]") == ["z9", "z10", "a2x01", "a2x02", "a1x01", "a1x02"]


@pytest.mark.parametrize("text", ["n[1-", "n]", "n[3-1]", "n[a]", "n[1-999999999]", "n[1-9999]m[1-9999]"])
def test_a_bad_or_endless_list_is_refused(text):
    with pytest.raises(ValueError, match=r"range|host list"):
        hostlist.expand(text)


@pytest.mark.parametrize("text", ["64", "64G", "64gb", "64Gi", "64GiB", "65536M", "0.0625T", " 64 g "])
def test_every_spelling_of_a_size(text):
    assert units.typed_size(text, "--mem") == 64 * 2**30


@given(st.integers(1, 10**8))
def test_a_written_time_reads_back(seconds):
    assert (
        units.clock(units.write_clock(seconds))
        == units.clock(units.write_clock(seconds, days=False))
        == seconds
    )


@given(st.text("0123456789-:.,[]eEkKgGinfa²٣ ", max_size=14))
def test_no_text_gives_a_negative_amount(text):
    amounts = [units.count(text), units.size(text, 1), units.clock(text), units.span(text)]
    assert all(amount is None or amount >= 0 for amount in amounts)
    with contextlib.suppress(ValueError):
        assert all("[" not in host for host in hostlist.expand(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_text_is_decoded_with_or_without_a_mark(encoding):
    assert decode("Node=é\r\nb\r\n".encode(encoding)) == "Node=é\nb\n"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_refused_with_the_cure(encoding):
    with pytest.raises(NotTextError, match="save it again as UTF-8"):
        decode("Node=a\n".encode(encoding))


@pytest.mark.parametrize(
    "prompt",
    [
        "```text",
        "$ scontrol show node",
        "[ada@login1 ~]$ id",
        "(base) ada@login1:~/x$ qstat -f",
        "PS C:\\> ssh x",
    ],
)
def test_a_prompt_is_not_output(prompt):
    assert without_prompts(f"\n{prompt}\n  a $ b\n\n$ \n") == "  a $ b\n"


def test_controls_become_spaces():
    assert printable("a\x1b[2J\u202eb\x9b日本") == "a [2J b 日本"
