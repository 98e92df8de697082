"""The private cluster's slurm.conf, and which lines a user may add to it."""

import os
import pwd
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import Factory, define

GATE = "gate"  # the node and the partition of the job that holds the scheduler back

# Lines that would reach outside the private cluster, or take the stepping out of our hands.
_RESERVED = re.compile(
    r"include\b|(accountingstorage\w*|auth\w*|backup\w*|clifilterplugins|clustername"
    r"|communicationparameters"
    r"|completewait|control(addr|machine)|credtype|downnodes|frontendname|jobcomp\w*|minjobage"
    r"|plugstackconfig|slurm(ctld|d)(addr|host|port|pidfile|logfile|spooldir|user)"
    r"|slurmschedlogfile|slurmuser|statesavelocation|(node|partition)name(?!\s*=\s*default\b))\s*=",
    re.IGNORECASE,
)
# Lines that run a site's own programs, or put jobs into the machine's cgroups and folders.
_INVASIVE = re.compile(
    r"(\w+program|mailprog|\w*(prolog|epilog)(slurmctld)?|burstbuffertype|jobcontainertype|tmpfs"
    r"|(?=\w+\s*=\s*\S*cgroup)\w+|corespeccount|cpuspeclist|memspeclimit)\s*=",
    re.IGNORECASE,
)
_SCHEDULER_PARAMETERS = re.compile(r"schedulerparameters\s*=\s*(\S*)", re.IGNORECASE)
_TIMED = re.compile("bf_interval|defer|reduce_completing_frag", re.IGNORECASE)

# One pass tries every job, and a job that does not fit holds no other back.
_WHOLE_PASSES = (
    "bf_interval=-1,bf_min_prio_reserve=4294967295,default_queue_depth=1000000,"
    "build_queue_timeout=50000000,max_sched_time=50,sched_min_interval=0,batch_sched_delay=0"
)

# The time-outs are as long as Slurm takes them, so that a slow machine changes no decision.
_SETTINGS = """\
ClusterName=xce
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket={folder}/munge,cred_expire=86400
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
PlugStackConfig={folder}/plugstack.conf
TmpFS={folder}
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SlurmdParameters=config_overrides
DebugFlags=NO_CONF_HASH
CompleteWait=65000
MessageTimeout=100
TCPTimeout=100
BatchStartTimeout=65000
SlurmdTimeout=0
MinJobAge=100000000
EnforcePartLimits=ALL
MaxArraySize=4000001
MaxJobCount=1000000
EpilogMsgTime=1
SchedulerType=sched/backfill
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
PriorityType=priority/basic
GresTypes=gpu
"""


@define
class Node:
    cpus: int
    megabytes: int
    gpus: int = 0


@define
class Partition:
    tier: int = 1
    is_up: bool = True
    is_preemptible: bool = False


@define
class Configuration:
    """What slurm.conf says. Each node has its own name as a feature."""

    added: Sequence[str] = ()  # the user's lines, which replace ours
    nodes: dict[str, Node] = Factory(dict)
    partitions: dict[str, Partition] = Factory(dict)
    licences: dict[str, int] = Factory(dict)

    def lines(self, folder: Path, ports: Sequence[int]) -> list[str]:
        """`ports` are for slurmctld, the gate and each node."""
        user = pwd.getpwuid(os.geteuid()).pw_name
        lines = _SETTINGS.format(folder=folder, port=ports[0], user=user).splitlines()
        if self.licences:
            lines.append("Licenses=" + ",".join(f"{n}:{c}" for n, c in self.licences.items()))
        if any(partition.is_preemptible for partition in self.partitions.values()):
            lines += ["PreemptType=preempt/partition_prio", "PreemptMode=REQUEUE"]
        theirs = _SCHEDULER_PARAMETERS.findall("\n".join(self.added))
        # Slurm takes the last of two lines, but the first of two parameters.
        lines += [*self.added, "SchedulerParameters=" + ",".join([*theirs, _WHOLE_PASSES])]
        for (name, node), port in zip(
            {GATE: Node(1, 1), **self.nodes}.items(), ports[1:], strict=True
        ):
            lines.append(
                f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}"
                f" CPUs={node.cpus} RealMemory={node.megabytes} Features={name}"
                + f" Gres=gpu:{node.gpus}"
                * bool(node.gpus)
            )
        lines.append(f"PartitionName={GATE} Nodes={GATE} PriorityTier=0 State=UP")
        for name, partition in self.partitions.items():
            lines.append(
                f'PartitionName={name} Nodes="{",".join(self.nodes)}" PriorityTier={partition.tier}'
                f" State={'UP' if partition.is_up else 'DOWN'}"
                + " PreemptMode=OFF"
                * (not partition.is_preemptible)
            )
        return lines

    def write(self, folder: Path, ports: Sequence[int]) -> None:
        lines, gres = self.lines(folder, ports), ["AutoDetect=off"]
        for name, node in self.nodes.items():
            if node.gpus:  # Slurm ignores a GPU that has no file
                gres.append(f"NodeName={name} Name=gpu File={folder}/gpu[0-{node.gpus - 1}]")
            for number in range(node.gpus):
                with suppress(FileExistsError):
                    (folder / f"gpu{number}").symlink_to(os.devnull)
        files = {
            "slurm.conf": lines,
            f"{GATE}.conf": [*lines, f"Epilog={folder}/{GATE}.sh"],
            "gres.conf": gres,
            "plugstack.conf": [],
            # For cgroup v2, slurmd would ask systemd for the scope that a site's jobs run in.
            # The plugin for v1 does nothing until another uses it, and loads on any system.
            "cgroup.conf": ["CgroupPlugin=cgroup/v1"],
        }
        for name, text in files.items():
            # A daemon may be reading the old one.
            (folder / "draft").write_text("".join(f"{line}\n" for line in text))
            (folder / "draft").replace(folder / name)


def why_refused(line: str) -> str | None:
    """Slurm takes several settings on a line, so each is looked at."""
    for word in re.finditer(r"(?<!\S)\S", line):
        if reserved := _RESERVED.match(line, word.start()):
            return f"{reserved[0].rstrip('= ')} belongs to the private cluster, and cannot be set"
        if invasive := _INVASIVE.match(line, word.start()):
            return f"with that {invasive[1]}, the private cluster could change this machine"
    if timed := _TIMED.search(",".join(_SCHEDULER_PARAMETERS.findall(line))):
        return f"with {timed[0]}, the scheduler cannot be stepped"
    return None
