"""What `up --nodes` adds to the quiet site: many plain nodes, and jobs to fill them."""

from tests.labs.slurm.scene import C32, C48
from tests.labs.slurm.site import Job, Site

# A node with this port never has a slurmd.
STAND_IN_PORT = 16999
_GROUP_PARTITIONS = 56


def pad(site: Site, total: int) -> None:
    count = total - len(site.hardware())
    if count <= 0:
        return
    cpus, gpus = count - count // 7, count // 7
    plain, with_gpus = f"bk-[00001-{cpus:05d}]", f"bg-[00001-{gpus:05d}]"
    where = f"Port={STAND_IN_PORT} State=IDLE"
    site.nodes |= {plain: f"{C48} {where}", with_gpus: f"{C32} Gres=gpu:4 Features=a100 {where}"}
    site.partitions["bulk"] = f"Nodes={plain} DefMemPerCPU=2000"
    site.partitions["bulk-gpu"] = f"Nodes={with_gpus} DefMemPerCPU=4000"
    share = cpus // _GROUP_PARTITIONS  # group-owned slices, as on a condominium cluster
    for i in range(_GROUP_PARTITIONS):
        site.partitions[f"grp-{i:02d}"] = (
            f"Nodes=bk-[{i * share + 1:05d}-{(i + 1) * share:05d}] "
            f"AllowAccounts={'astro' if i % 8 == 0 else 'pi-tanaka'} DefMemPerCPU=2000"
        )
    cpu_tasks, gpu_tasks = min(cpus * 4, 3000), min(gpus * 3, 1000)
    shape = "-c9" if cpus < 6000 else "-N2 --ntasks-per-node=40"
    site.running += [
        Job("cyd", f"-J fill -A fill -p bulk -t 20:00:00 --array=1-{cpu_tasks} {shape}"),
        Job("cyd", f"-J fill -A fill -p bulk-gpu -t 20:00:00 --array=1-{gpu_tasks} --gres=gpu:1 -c4"),
    ]
