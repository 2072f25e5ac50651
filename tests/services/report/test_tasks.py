"""The page of a multi-task run."""

import re
from dataclasses import replace
from html import unescape

import pytest

from footfall.core.env_config import EnvConfig
from footfall.core.evaluation_config import ZooConfig
from footfall.core.latents import latents_of
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.scores import Episode
from footfall.core.spaces import Spaces
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo, entry_of
from footfall.services.progress_files import ProgressFiles, read_status
from footfall.services.report.write import report

NOTE = "replay seeded by the scripted experts"
TASKS = ("<script>early", "late")


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


@pytest.fixture(scope="module")
def model():
    policy = Policy(replace(Spaces.flat(4, 1), tasks=TASKS), AlgorithmConfig("te-ppo"))
    return Model.of(policy, EnvConfig("Pendulum-v1"), Origin("a-run", note=NOTE))


@pytest.fixture(scope="module")
def run(stored_run, model, tmp_path_factory):
    """One task is learned at step 200 and the other at 400. The zoo has only the last of these."""
    path = stored_run(tmp_path_factory.mktemp("tasks") / "run").path
    (path / "zoo/index.json").unlink()
    for steps in 100, 200, 400:
        episodes = [
            Episode(0, 7, 7, success=steps >= learned, task=task, held_out=task == "new")
            for task, learned in zip((*TASKS, "new"), (200, 400, 999), strict=True)
        ]
        origin = replace(model.header.origin, checkpoint=f"{steps:06d}", steps=steps)
        entry = replace(entry_of(origin, score(episodes), 3), records=("success_rate",))
        status = replace(read_status(path), steps=steps, latest=entry, best=entry)
        (files := ProgressFiles(path)).write(status, {})
        files.close()
    Zoo(path).add("a-run", entry, model.encode(), ZooConfig())
    return path


@pytest.fixture(scope="module")
def page(run):
    return report(run, out=run.parent / "page.html", videos=0).path.read_text()


def test_each_task_has_a_curve_and_a_row(page):
    curves = re.findall(
        r'role="img" aria-label="([^"]*)"><path class="rule".*?<path d="(.*?)"', page
    )
    assert curves == [
        ("&lt;script&gt;early", "M25,100 50,0 100,0"),
        ("late", "M25,100 50,100 100,0"),
        ("new", "M25,100 50,100 100,100"),
    ]
    assert "late 100% 21% to 100% 7 1 new held out 0% 0% to 79% 7 1" in words(page)
    assert "Held-out success 0%" in words(page)
    assert "<script" not in page


def test_each_tasks_latent_is_drawn_to_scale(page, model):
    reach = float(re.search(r"<span>−([\d.]+)</span>", page)[1])
    bars = re.findall(r'<path d="M([\d.]+) 1H([\d.]+)"/>', page)
    ends = [(float(end) / 50 - 1) * reach for bar in bars for end in bar]
    expected = [
        mean + side * std
        for latent in latents_of(model).values()
        for mean, std in zip(latent.mean, latent.std, strict=True)
        for side in (-1, 1)
    ]
    assert len(ends) == 2 * 2 * 4
    assert ends == pytest.approx(expected, abs=0.002)


def test_the_note_shows_alone_and_beside_another_run(page, run, stored_run, tmp_path):
    both = report(run, stored_run(tmp_path / "other"), out=tmp_path / "both.html", videos=0)
    assert NOTE in page
    assert f"run : {NOTE}" in words(both.path.read_text())
