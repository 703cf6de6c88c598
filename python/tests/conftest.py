"""Every test runs in a scratch folder that holds copies of the fixtures."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def desk(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    shutil.copytree(REPOSITORY / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def repository() -> Path:
    return REPOSITORY


@pytest.fixture
def command() -> Callable[[str], subprocess.CompletedProcess[str]]:
    """Runs the command with these words."""

    def run(words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [sys.executable, "-m", "dvasim", *words.split()], capture_output=True, text=True
        )

    return run


@pytest.fixture
def command_json(command: Callable[[str], subprocess.CompletedProcess[str]]) -> Callable[[str], Any]:
    """What the command prints for these words and `--json`."""

    def run(words: str) -> Any:
        ran = command(f"{words} --json")
        assert ran.returncode in (0, 1), ran.stderr
        return json.loads(ran.stdout)

    return run
