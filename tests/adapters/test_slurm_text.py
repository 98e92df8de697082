"""What the Slurm adapter writes and reads. None of this needs Slurm."""

import pytest

from harness.adapters.slurm import requests
from harness.adapters.slurm.configuration import Configuration, why_refused
from harness.adapters.slurm.status import Share, Status
from harness.check.checker import Checker
from harness.targets.subject import Subject
from xce.model.errors import InputError

SHOWN = """\
JobId=1 JobName=gate JobState=COMPLETING Restarts=0
JobId=2 JobName=7 JobState=RUNNING Restarts=1 JOB_GRES=gpu:3\
   Nodes=n[1,3] CPU_IDs=0-1,3 Mem=2048 GRES=gpu:1(IDX:0)   Nodes=n2 CPU_IDs=0 Mem=1 GRES= Power=
JobId=3 ArrayJobId=3 ArrayTaskId=1-5:2,8%2 JobName=9 JobState=PENDING Restarts=0
NodeName=n1 CPUAlloc=3 GresUsed=gpu:(null):2(IDX:0,3) AllocMem=2048 State=MIXED
LicenseName=l1 Total=2 Used=1 Free=1
"""


def settings(tasks, rusage=(), span=None, hosts=None):
    usages = [
        {"name": name, "amount": amount, "per": per, "shared": name == "lic"}
        for name, amount, per in rusage
    ]
    request = {"rusage": usages, "span": span, "hosts": hosts}
    job = {"tasks": tasks, "priority": 0, "request": [[request]]}
    asked = requests.settings(job, {"a": "n1", "b": "n2"}, {"lic": "l1"})
    del asked["priority"]
    return asked


def test_scontrols_answers_are_read():
    status = Status(SHOWN)
    assert status.is_gated
    assert status.jobs["7", None].shares == {
        "n1": Share(3, 2048, 1),
        "n3": Share(3, 2048, 1),
        "n2": Share(1, 1, 0),
    }
    assert [job.id for job in status.having("PENDING").values()] == ["3_1", "3_3", "3_5", "3_8"]
    assert requests.amounts(status.in_use("n1")) == {"slots": 3, "mem": 2, "gpu": 2}
    assert status.licences_in_use == {"l1": 1}


@pytest.mark.parametrize(
    ("state", "is_settled"),
    [("IDLE", True), ("IDLE+NOT_RESPONDING", False), ("DOWN+NOT_RESPONDING", True)],
)
def test_an_undrained_node_is_waited_for(state, is_settled):
    assert Status(f"NodeName=n1 State={state}\n").is_settled() is is_settled


def test_requests_become_sbatch_options():
    assert settings(1) == {"ntasks": "1", "mem": "1"}
    usage = ("mem", 7, "job"), ("gpu", 1, "host"), ("lic", 2, "task")
    assert settings(3, usage, {"kind": "ptile", "size": 2}, ["b", "a"]) == {
        "ntasks": "4",
        "nodes": "2",
        "ntasks-per-node": "2",
        "constraint": "n2|n1",
        "mem-per-cpu": "3072",
        "gres": "gpu:1",
        "licenses": "l1:6",
    }


def test_a_modification_sets_only_what_changes():
    old, new = settings(2, [("lic", 1, "job")]), settings(2, [("mem", 1, "host")])
    assert requests.updates(old, new) == ["MinMemoryNode=1024", "Licenses="]


def test_jobs_without_memory_never_add_up_to_any():
    assert requests.amounts(Share(1, requests.MOST_CPUS, 0)) == {"slots": 1}
    assert requests.node_megabytes(0) >= requests.MOST_CPUS


@pytest.mark.parametrize(
    "line",
    [
        "Include /etc/slurm/slurm.conf",
        "slurmctldhost = elsewhere",
        "KillWait=1 AccountingStorageHost=elsewhere",
        "KillWait=1\nStateSaveLocation=/var/spool",
        "NodeName=n9",
        "CliFilterPlugins=user_defaults",  # which would read ~/.slurm
        "SchedulerParameters=bf_interval=1",
        "Epilog=/etc/slurm/kill-the-users-processes",
        "PrologSlurmctld=/etc/slurm/charge",
        "SuspendTime=1 SuspendProgram=/etc/slurm/power-off",
        "ProctrackType=proctrack/cgroup",
        "TaskPlugin=task/affinity,task/cgroup",
        "NodeName=DEFAULT MemSpecLimit=1",
    ],
)
def test_a_line_that_leaves_the_private_cluster_is_refused(line):
    assert why_refused(line)


def test_the_users_scheduler_parameters_join_ours(tmp_path):
    added = ["SchedulerParameters=pack_serial_at_end", "NodeName=DEFAULT ThreadsPerCore=2"]
    assert not any(map(why_refused, [*added, "PrologEpilogTimeout=9", "TaskPlugin=task/affinity"]))
    Configuration(added).write(tmp_path, (1, 2))
    lines = (tmp_path / "slurm.conf").read_text().splitlines()
    last = [line for line in lines if line.startswith("SchedulerParameters")][-1]
    assert last.startswith("SchedulerParameters=pack_serial_at_end,bf_interval=-1")


def test_a_missing_slurm_says_what_to_install(tmp_path):
    target = f"slurm --prefix {tmp_path}"
    with pytest.raises(InputError, match="apt-get install slurmctld slurmd slurm-client munge"):
        Checker(Subject(live=target, replay=target))
