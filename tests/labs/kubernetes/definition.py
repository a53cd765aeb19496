"""The Kubernetes lab's parts."""

from tests.labs.common.definition import Definition
from tests.labs.kubernetes.boot import boot
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.install import install
from tests.labs.kubernetes.truth import submit

LAB = Definition(Kubernetes, install, boot, submit)
