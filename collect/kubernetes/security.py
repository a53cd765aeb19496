"""The Pod Security Standards, which a namespace enforces through a label."""

from collections.abc import Iterator

from nodetop.collect.kubernetes import pods
from nodetop.collect.kubernetes.shapes import Object, at

ENFORCE = "pod-security.kubernetes.io/enforce"
_BASELINE_CAPABILITIES = {
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
}
_SELINUX_TYPES = {"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"}
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    *(f"net.ipv4.{name}" for name in ("ip_local_port_range", "ip_local_reserved_ports", "ping_group_range")),
    *(f"net.ipv4.tcp_{name}" for name in ("syncookies", "fin_timeout", "rmem", "wmem")),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
    "net.ipv4.ip_unprivileged_port_start",
}
_RESTRICTED_VOLUMES = {
    *("name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"),
    *("persistentVolumeClaim", "projected", "secret"),
}


def _contexts(spec: Object) -> list[Object]:
    """The pod's security context, then each container's."""
    return [holder.get("securityContext", {}) for holder in (spec, *pods.containers(spec))]


def _baseline(spec: Object) -> Iterator[str]:
    yield from (name for name in ("hostNetwork", "hostPID", "hostIPC") if spec.get(name))
    if any("hostPath" in volume for volume in spec.get("volumes", [])):
        yield "a hostPath volume"
    if any(
        port.get("hostPort") for container in pods.containers(spec) for port in container.get("ports", [])
    ):
        yield "a hostPort"
    for context in _contexts(spec):
        selinux = context.get("seLinuxOptions", {})
        broken = {
            "privileged": context.get("privileged") or at(context, "windowsOptions", "hostProcess"),
            "added capabilities": set(at(context, "capabilities", "add") or []) - _BASELINE_CAPABILITIES,
            "procMount": context.get("procMount", "Default") != "Default",
            "an Unconfined seccompProfile": at(context, "seccompProfile", "type") == "Unconfined",
            "an Unconfined appArmorProfile": at(context, "appArmorProfile", "type") == "Unconfined",
            "seLinuxOptions": selinux.get("user")
            or selinux.get("role")
            or selinux.get("type", "") not in _SELINUX_TYPES,
            "sysctls": any(item.get("name") not in _SAFE_SYSCTLS for item in context.get("sysctls", [])),
        }
        yield from (name for name, is_broken in broken.items() if is_broken)


def _restricted(spec: Object) -> Iterator[str]:
    if any(volume.keys() - _RESTRICTED_VOLUMES for volume in spec.get("volumes", [])):
        yield "a restricted volume type"
    shared, *each = _contexts(spec)
    for context in each:
        inherited = shared | context
        broken = {
            "no allowPrivilegeEscalation: false": context.get("allowPrivilegeEscalation") is not False,
            "no capabilities.drop: [ALL]": "ALL" not in (at(context, "capabilities", "drop") or []),
            "added capabilities": set(at(context, "capabilities", "add") or []) - {"NET_BIND_SERVICE"},
            "no runAsNonRoot: true": not inherited.get("runAsNonRoot") or shared.get("runAsNonRoot") is False,
            "runAsUser: 0": 0 in (shared.get("runAsUser"), context.get("runAsUser")),
            "no seccompProfile": not at(inherited, "seccompProfile", "type"),
        }
        yield from (name for name, is_broken in broken.items() if is_broken)


def violations(level: str, spec: Object) -> list[str]:
    if level == "privileged":
        return []
    return list(dict.fromkeys([*_baseline(spec), *(() if level == "baseline" else _restricted(spec))]))
