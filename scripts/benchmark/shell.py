"""Runs shell commands and clears away what they wrote."""

import os
import shutil
import subprocess
from pathlib import Path

BASH = ["bash", "-o", "pipefail", "-c"]


class Failure(Exception):
    """Something that makes a workload's figures worthless."""


def shell(command: str, **variables: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [*BASH, command],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise Failure(f"$ {command}\n{done.stdout}{done.stderr}")
    return done


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
