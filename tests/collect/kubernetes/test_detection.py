"""Whether an installed kubectl means that there is a cluster."""

import pytest

from nodetop.collect import registry
from nodetop.collect.backend import Host
from nodetop.collect.record import Output


@pytest.mark.parametrize(
    ("stderr", "is_in_pod", "chosen"),
    [
        ("", False, "kubernetes"),
        ("error: current-context is not set\n", False, "sshpool"),
        ("error: current-context is not set\n", True, "kubernetes"),
        ('error: error loading config file "config": yaml: line 2\n', False, "kubernetes"),
    ],
)
def test_a_kubectl_with_no_context_does_not_hide_the_pool(stderr, is_in_pod, chosen):
    def run(query):
        failed = not is_in_pod if query.argv[0] == "printenv" else bool(stderr)
        return Output(
            question=query.question, argv=query.argv, exit_code=int(failed), stdout="", stderr=stderr
        )

    assert registry.detect(Host(lambda program: program in ("kubectl", "ssh"), run)).name == chosen
