"""Each function is its command: the same result, files and errors."""

import json
import os
import pickle
import shutil
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import dvasim

SCORES = "fixtures/scores.csv"
ENGINES = {"claude": "judge_a", "openai": "judge_b"}
JOBS: dict[str, Callable[[], dvasim.Result]] = {
    f"calibrate {SCORES} --score judge_a,judge_b --combine mean --alpha 0.1 --group topic": lambda: (
        dvasim.calibrate(SCORES, score=["judge_a", "judge_b"], combine="mean", alpha=0.1, group="topic")
    ),
    f"calibrate {SCORES} --engine claude=judge_a --engine openai=judge_b --alpha ONE=0.1": lambda: (
        dvasim.calibrate(Path(SCORES), engine=ENGINES, alpha={"ONE": 0.1}, per_domain=False)
    ),
    f"calibrate {SCORES} --score judge_a --scale=-1..1 --right false --lower-is-better": lambda: (
        dvasim.calibrate(SCORES, score="judge_a", scale=(-1, 1), right=False, lower_is_better=True)
    ),
    f"label {SCORES} --score judge_a --batch 20": lambda: dvasim.label(SCORES, score="judge_a", batch=20),
    "run --decisions 1000 --seed 7 --set tiers.FULL.threshold=0.9": lambda: dvasim.run(
        decisions=1000, seed=7, set={"tiers.FULL.threshold": 0.9}
    ),
    "test fixtures/format-1/scenario.toml": lambda: dvasim.test("fixtures/format-1/scenario.toml"),
    "compare builtin:default builtin:hardened --decisions 1000": lambda: dvasim.compare(
        "builtin:default", "builtin:hardened", decisions=1000
    ),
    "sweep --vary tiers.FULL.threshold=0.9,0.95 --decisions 1000": lambda: dvasim.sweep(
        vary={"tiers.FULL.threshold": [0.9, 0.95]}, decisions=1000
    ),
    f"fit {SCORES} --engine claude=judge_a --engine openai=judge_b": lambda: dvasim.fit(
        SCORES, engine=ENGINES
    ),
    "replay fixtures/services": lambda: dvasim.replay("fixtures/services"),
}


@pytest.mark.filterwarnings("ignore::dvasim.DvasimWarning")
@pytest.mark.parametrize("words", JOBS)
def test_to_dict_is_the_commands_json(words: str, command_json: Callable[[str], Any]) -> None:
    result = JOBS[words]()
    shutil.rmtree("labelling", ignore_errors=True)
    assert result.to_dict() == command_json(words)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_explore_is_the_commands(command_json: Callable[[str], Any]) -> None:
    # Two engines keep the search small.
    quorums = "{ full_answers_min = 2, hive_answers_min = 2, hive_agree_min = 2 }"
    Path("two.toml").write_text(f'engines = ["a", "b"]\nconsensus = {quorums}\n')
    result = dvasim.explore(policy="two.toml", swarm=1)
    assert result.findings
    assert result.to_dict() == command_json("explore --policy two.toml --swarm 1")


def test_monitor_is_the_commands(command_json: Callable[[str], Any]) -> None:
    certificate = dvasim.calibrate(SCORES, score="judge_a", alpha=0.1, out="report").certificate
    rows = {"judge_a": [0.99] * 300, "correct": [1, 0] * 150}
    Path("new.csv").write_text("judge_a,correct\n" + "0.99,1\n0.99,0\n" * 150)
    result = dvasim.monitor("new.csv", certificate="report/certificate.json")
    assert result.to_dict() == command_json("monitor new.csv --certificate report/certificate.json")
    assert result.alarm and not result.ok
    assert dvasim.monitor(rows, certificate=certificate).alarm


def test_decide_is_the_commands(command: Callable[[str], Any]) -> None:
    printed = [json.loads(line) for line in command("decide fixtures/cases.jsonl").stdout.splitlines()]
    cases = [json.loads(line) for line in Path("fixtures/cases.jsonl").read_text().splitlines()]
    assert len(printed) == len(cases)
    assert dvasim.decide("fixtures/cases.jsonl").to_dict() == printed
    assert list(dvasim.decide(cases)) == printed
    assert dvasim.decide(cases[0])[0].decision == printed[0]["decision"]


def test_merge_is_the_commands(command_json: Callable[[str], Any]) -> None:
    for part in (1, 2):
        dvasim.run(decisions=4000, shard=f"{part}/2", out=f"part{part}")
    merged = dvasim.merge(["part1", "part2"])
    assert merged.to_dict() == command_json("merge part1 part2")
    assert merged.digest == dvasim.run(decisions=4000).digest


def test_nothing_is_written_until_it_is_saved_and_a_pickle_saves_the_same(desk: Path) -> None:
    result = dvasim.calibrate(SCORES, score="judge_a", alpha=0.1)
    assert [path.name for path in desk.iterdir()] == ["fixtures"]
    result.save("one")
    pickle.loads(pickle.dumps(result)).save("two")
    assert Path("one/report.html").read_text() == Path("two/report.html").read_text()
    assert dvasim.Certificate.load("one") == pickle.loads(pickle.dumps(result.certificate))

    Path("one/report.html").write_text("my own notes")
    with pytest.raises(dvasim.ProtectedFileError, match=r"report\.html"):
        result.save("one")
    assert Path("one/report.html").read_text() == "my own notes"
    result.save("one", force=True)
    assert "my own notes" not in Path("one/report.html").read_text()


def test_a_result_has_attributes_text_and_a_report(command: Callable[[str], Any]) -> None:
    result = dvasim.calibrate(SCORES, score="judge_a", alpha=0.1)
    assert result.cutoff == result.results[0].cutoff == result.to_dict()["results"][0]["cutoff"]
    assert repr(result) in command(f"calibrate {SCORES} --score judge_a --alpha 0.1").stdout
    assert "&lt;svg" in str(result._repr_html_())
    with pytest.raises(AttributeError, match="cutoff"):
        _ = result.cut_off


def test_an_error_has_the_commands_message(command: Callable[[str], Any]) -> None:
    with pytest.raises(ValueError, match="judge_a") as raised:
        dvasim.calibrate(SCORES, score="juge_a")
    assert command(f"calibrate {SCORES} --score juge_a").stderr == f"error: {raised.value}\n"
    with pytest.raises(FileNotFoundError, match=r"lost\.csv"):
        dvasim.calibrate("lost.csv", score="s")
    with pytest.raises(dvasim.InvalidInputError, match="--alfa"):
        dvasim.calibrate(SCORES, score="judge_a", alfa=0.1)


def test_a_long_job_reports_progress_lets_python_run_and_stops_on_ctrl_c() -> None:
    has_progress = threading.Event()
    deadline = time.monotonic() + 30

    def note(done: int, total: int | None) -> None:
        assert time.monotonic() < deadline, "the job was not stopped"
        if done > 0 and total == 10**12:
            has_progress.set()

    def interrupt() -> None:
        has_progress.wait()
        # This thread gets so far only if the job has let go of the GIL.
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        dvasim.run(decisions=10**12, progress=note)
    assert has_progress.is_set()
