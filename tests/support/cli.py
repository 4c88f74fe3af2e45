"""Runs the real command, as a user would."""

import json
import shutil
import subprocess
import sys

import pytest

STETHOS = [sys.executable, "-m", "edge_agent"]


def stethos(*arguments, check=True, **options):
    done = subprocess.run([*STETHOS, *map(str, arguments)], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == 0 or not check, done.stderr
    return done


def json_lines(*arguments):
    return [json.loads(line) for line in stethos(*arguments, "--json").stdout.splitlines()]


def refusal(*arguments):
    """The one line with which the command refuses bad input."""
    done = stethos(*arguments, check=False)
    assert done.returncode != 0, done.stdout
    (line,) = done.stderr.splitlines()
    return line


def program(name):
    """The path of a system program; skips the test without it."""
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")
    )
