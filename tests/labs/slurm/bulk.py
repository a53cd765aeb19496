"""The part of the scene that `up --nodes` adds: many plain nodes, and jobs to fill them."""

from dataclasses import dataclass

from tests.labs.slurm.scene import C32, C48, NODE_NAMES

STAND_IN_PORT = 16999
_GROUP_PARTITIONS = 56


@dataclass(frozen=True)
class Bulk:
    cpu_nodes: int
    gpu_nodes: int

    @classmethod
    def padding_to(cls, total: int) -> "Bulk":
        count = max(total - len(NODE_NAMES), 0)
        return cls(cpu_nodes=count - count // 7, gpu_nodes=count // 7)

    def __bool__(self) -> bool:
        return self.cpu_nodes > 0

    def conf(self) -> list[str]:
        """Lines for slurm.conf."""
        if not self:
            return []
        cpus, gpus = self.cpu_nodes, self.gpu_nodes
        where = f"NodeAddr=127.0.0.1 Port={STAND_IN_PORT} State=IDLE"
        share = cpus // _GROUP_PARTITIONS  # group-owned slices, as on a condominium cluster
        return [
            *(f"NodeName=bk-{i:05d} {C48} {where}" for i in range(1, cpus + 1)),
            *(f"NodeName=bg-{i:05d} {C32} Gres=gpu:4 Features=a100 {where}" for i in range(1, gpus + 1)),
            f"PartitionName=bulk Nodes=bk-[00001-{cpus:05d}] DefMemPerCPU=2000",
            f"PartitionName=bulk-gpu Nodes=bg-[00001-{gpus:05d}] DefMemPerCPU=4000",
            *(
                f"PartitionName=grp-{i:02d} Nodes=bk-[{i * share + 1:05d}-{(i + 1) * share:05d}] "
                f"AllowAccounts={'astro' if i % 8 == 0 else 'pi-tanaka'} DefMemPerCPU=2000"
                for i in range(_GROUP_PARTITIONS)
            ),
        ]

    def jobs(self) -> list[tuple[str, str]]:
        """(user, sbatch flags) of the jobs that run on these nodes."""
        if not self:
            return []
        cpu_tasks, gpu_tasks = min(self.cpu_nodes * 4, 3000), min(self.gpu_nodes * 3, 1000)
        shape = "-c9" if self.cpu_nodes < 6000 else "-N2 --ntasks-per-node=40"
        return [
            ("cyd", f"-J fill -A fill -p bulk -t 20:00:00 --array=1-{cpu_tasks} {shape}"),
            ("cyd", f"-J fill -A fill -p bulk-gpu -t 20:00:00 --array=1-{gpu_tasks} --gres=gpu:1 -c4"),
        ]
