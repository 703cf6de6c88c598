"""The notebook, the Dask example and the docs' Python all run."""

import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

import dvasim


def test_the_notebook_goes_from_a_frame_to_a_certificate(repository: Path) -> None:
    notebook = nbformat.read(repository / "python/examples/certify.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("<iframe" in output.get("text/html", "") for output in shown)
    assert dvasim.Certificate.load("calibration").cutoffs[0].cutoff is not None


def test_shards_on_a_dask_cluster_join_to_the_whole_run(repository: Path) -> None:
    example = [sys.executable, str(repository / "python/examples/dask_shards.py"), "--decisions", "20000"]
    printed = subprocess.run(example, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert dvasim.run(decisions=20_000, seed=7).digest in printed


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_docs_python_runs(page: str, repository: Path) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (repository / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)
