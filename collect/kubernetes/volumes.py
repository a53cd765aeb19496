"""Where a pod's PersistentVolumeClaims let it run."""

from nodetop.collect.kubernetes.admission import Findings
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.request import Refusal

# Older volumes name their place with these labels, joining several with two underscores.
_PLACE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


def _selectors(volume: Object) -> list[Object]:
    if required := at(volume, "spec", "nodeAffinity", "required"):
        return [required]
    labels = volume["metadata"].get("labels", {})
    places = [
        {"key": key, "operator": "In", "values": labels[key].split("__")}
        for key in _PLACE_LABELS
        if key in labels
    ]
    return [{"nodeSelectorTerms": [{"matchExpressions": places}]}] if places else []


def _of_claim(name: str, workload: Workload, namespace: str, site: Site, found: Findings) -> list[Object]:
    claim = site.find("persistentvolumeclaims", name, namespace)
    if claim is None:
        if site.is_whole("persistentvolumeclaims", namespace) and not workload.brings(
            "PersistentVolumeClaim", name
        ):
            found.refusals.append(
                Refusal("SHAPE_UNAVAILABLE", f"there is no volume claim named {name}", "stuck")
            )
        else:
            found.doubts.append(f"volume claim {name}, which was not listed")
        return []
    if at(claim, "status", "phase") != "Bound" or "deletionTimestamp" in claim["metadata"]:
        found.doubts.append(f"volume claim {name}, which is not bound or is being deleted")
        return []
    modes = set(at(claim, "spec", "accessModes") or [])
    is_shared = bool(modes & {"ReadWriteMany", "ReadOnlyMany"})
    is_wanted_twice = workload.count > 1 or site.is_mounted(name, namespace)
    if is_wanted_twice and "ReadWriteOncePod" in modes:
        found.refusals.append(Refusal("HELD", f"volume claim {name} serves one pod at a time", "waits"))
    elif is_wanted_twice and not is_shared:
        found.doubts.append(f"volume claim {name}, which attaches to one node at a time")
    volume = site.find("persistentvolumes", at(claim, "spec", "volumeName") or "")
    # Few users may list volumes. One that many nodes can mount is taken to be on the network.
    if volume is None and not is_shared:
        found.doubts.append(f"the volume of claim {name}, which could not be read")
    return _selectors(volume) if volume else []


def node_selectors(workload: Workload, namespace: str, site: Site, found: Findings) -> list[Object]:
    selectors = []
    for volume in workload.spec.get("volumes", []):
        if name := at(volume, "persistentVolumeClaim", "claimName"):
            selectors += _of_claim(name, workload, namespace, site, found)
        elif "ephemeral" in volume:
            found.doubts.append(f"volume {volume.get('name')}, which has yet to be provisioned")
    return selectors
