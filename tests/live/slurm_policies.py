"""Limits and settings that the standing lab lacks, for draws on a cluster that the rules were not written against."""

_ACCOUNTING = """
modify qos wide set MaxTRESPerNode=cpu=30 MaxTRESPerAccount=cpu=300
modify qos normal set MaxTRESPerUser=mem=1400G MaxTRESMinsPerJob=cpu=20000
modify qos long set MinTRESPerJob=cpu=4 MaxJobsPerUser=1 Flags+=PartitionTimeLimit,DenyOnLimit
modify qos premium set GrpTRES=node=2 Flags=PartitionMaxNodes
modify qos gpu set GrpTRES=gres/gpu=11 MaxTRESPerNode=gres/gpu=3
modify qos debug set MaxSubmitJobsPerAccount=1
modify account plasma set GrpTRESRunMins=cpu=60000
modify account rcc-staff set MaxWall=05:00:00 MaxTRES=node=2,mem=100G
modify account fill set GrpJobs=0
modify user ada where account=astro set DefaultQOS=debug
modify user bob where account=general set GrpTRES=gres/gpu:a100=3,cpu=70
"""
_CONTROL = """
update PartitionName=build DenyQos=debug DefaultTime=00:20:00 MaxMemPerNode=32000
update PartitionName=quiet ExclusiveUser=YES DefMemPerNode=8000
update PartitionName=members ReqResv=YES
update PartitionName=gpu-typed JobDefaults=DefCpuPerGPU=6,DefMemPerGPU=50000
update PartitionName=bigmem MaxMemPerCPU=8000
update NodeName=op-04 State=DRAIN Reason=testing
create reservation ReservationName=cores Nodes=op-03 CoreCnt=40 Users=root StartTime=now Duration=2-00:00:00
create reservation ReservationName=soon Nodes=gn-[07-08] Users=bob StartTime=now+150minutes Duration=600
"""


def apply(lab):
    for program, lines in ((["sacctmgr", "--immediate"], _ACCOUNTING), (["scontrol"], _CONTROL)):
        for line in lines.strip().splitlines():
            done = lab.run([*program, *line.split()], user="root")
            assert done.returncode == 0, f"{line}: {done.stdout}{done.stderr}"
