import csv
import re
import shlex
from functools import partial
from pathlib import Path

import pytest

from sarlearn import LabellingPage, demo, simulate_chips

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
STEPS = 4


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def read_table(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def agree_with_the_guesses(manifest):
    answered = {row["path"] for row in read_table("labels.csv")}
    rows = [row for row in read_table(manifest) if row["path"] not in answered]
    Path(manifest).write_text("path,label\n" + "".join(f"{row['path']},{row['guess']}\n" for row in rows))


def accept_five_guesses(page):
    for _ in range(5):
        question = page.labeller.next()
        page.labeller.answer(question.chip, next(iter(question.guesses), "unknown"))


def test_its_commands_lead_to_an_exported_model_that_agrees_with_predict(cli, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "run_demo", partial(demo.run_demo, steps=STEPS))
    monkeypatch.setattr(
        demo, "simulate_chips", lambda count, *rest, **named: simulate_chips(count // 5, *rest, **named)
    )
    monkeypatch.setattr(LabellingPage, "wait", accept_five_guesses)
    monkeypatch.setattr("webbrowser.open", lambda _: None)
    for line in "".join(blocks("sh")).splitlines():
        _, command, *arguments = shlex.split(line)
        status, _, errors = cli(command, *arguments, *(["--steps", STEPS] if command == "train" else []))
        assert status == 0, errors
        if command == "suggest":
            agree_with_the_guesses("next.csv")
    assert Path("next.sheet.png").exists()
    assert Path("pictures/scene-8.png").exists()
    assert len(read_table("pool/chips.csv")) > 50
    assert "estimated accuracy" in Path("second.html").read_text(encoding="utf-8")

    names = {}
    exec(*blocks("python"), names)
    (row,) = (row for row in read_table("predictions.csv") if Path(row["path"]) == names["path"])
    assert row["label"] == names["label"]
    assert float(row["unknown_score"]) == pytest.approx(names["unknown_score"][0], abs=1e-3)
