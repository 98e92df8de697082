"""Finding Slurm's programs, and whether they can run a private cluster here."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.adapters.slurm.configuration import Configuration
from harness.adapters.slurm.isolation import listens_on_loopback

_SLURM = "slurmctld", "slurmd", "salloc", "sbatch", "scancel", "scontrol", "sdiag"
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def find_programs(prefix: Path | None) -> dict[str, str]:
    """The path of each, or a `LookupError` that says what to install."""
    usual = f"{os.environ.get('PATH', '')}:{_SYSTEM_PATH}"
    within = f"{prefix.absolute()}/sbin:{prefix.absolute()}/bin" if prefix else usual
    found = {name: shutil.which(name, path=within) for name in _SLURM}
    found["munged"] = shutil.which("munged", path=f"{within}:{usual}")
    if missing := [name for name, path in found.items() if not path]:
        where = f"in {prefix}/bin or {prefix}/sbin" if prefix else "on the PATH"
        raise LookupError(
            f"cannot find {', '.join(missing)} {where}. Install Slurm and MUNGE, on Debian"
            " or Ubuntu with `apt-get install slurmctld slurmd slurm-client munge`, or name an"
            ' installation with --target "slurm --prefix DIR". No service needs to run.'
        )
    return {name: os.path.abspath(path) for name, path in found.items() if path}


def environment(folder: Path) -> dict[str, str]:
    """Nothing of the user's, whose SLURM_*, SBATCH_* and ~/.slurm belong to another cluster."""
    libraries = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    return libraries | {
        "PATH": _SYSTEM_PATH,
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "SLURM_CONF": str(folder / "slurm.conf"),
        "SLURM_BITSTR_LEN": "0",  # never shorten a list of array indexes
    }


def why_unfit(programs: dict[str, str], added: Sequence[str]) -> str | None:
    """Why no cluster could start with these lines of slurm.conf. Nothing is started to tell."""
    if not listens_on_loopback():
        return (
            "Slurm would listen on the address of this host's name, which is not loopback, and this"
            " system allows no private network. Allow user namespaces, or give the name a"
            " 127.x.x.x address in /etc/hosts."
        )
    if not re.fullmatch(r"[\w/.+-]{1,40}", tempfile.gettempdir(), re.ASCII):
        return "Slurm keeps sockets in TMPDIR, so set that to a path of at most 40 plain characters"
    if not added:
        return None
    nowhere = Path("/nonexistent")
    with open(os.memfd_create("slurm.conf"), "w") as settings:  # which no kill can leave behind
        print(*Configuration(added).lines(nowhere, (1, 2)), sep="\n", file=settings, flush=True)
        path = f"/proc/self/fd/{settings.fileno()}"
        read = subprocess.run(
            [programs["scontrol"], "show", "hostnames", "n1"],
            env=environment(nowhere) | {"SLURM_CONF": path},
            pass_fds=[settings.fileno()],
            capture_output=True,
            text=True,
        )
    return f"--conf: {read.stderr.strip().replace(path, 'slurm.conf')}" if read.returncode else None
