"""Hand each library the job in the form it takes, and call its own code. Runs in the peers' environment."""

import json
import sys
from collections.abc import Callable
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import MagicMock

import numpy as np

from benchmarks.peers.method import Method, Settings, Space
from benchmarks.peers.problem import Problem


def _do_without(*modules: str) -> None:
    """Stand in for modules that a library imports for its other parts. It only lowers the peer's memory."""
    for name in ("torch", *modules):
        sys.modules[name] = MagicMock(Tensor=type("Tensor", (), {}), is_tensor=lambda _: False)


class FairDiverse(Method):
    """Takes a matrix of users by items. Ours has only items that are someone's candidate, scored 0 to 1."""

    model: str

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        unused = "trainer", "reranker", *(f"rerank_model.{x}" for x in ("FairRecPlus", "RAIF", "TaxRank"))
        _do_without(*(f"fairdiverse.recommendation.{name}" for name in unused))
        self.reranker = getattr(import_module("fairdiverse.recommendation.rerank_model"), self.model)
        self.items = np.flatnonzero(np.bincount(problem.item))
        self.matrix = np.full((problem.users, len(self.items)), -np.inf)
        lowest, span = problem.score.min(), np.ptp(problem.score)
        for row, own in zip(self.matrix, problem.rows(), strict=True):
            row[np.searchsorted(self.items, problem.item[own])] = (problem.score[own] - lowest) / span

    def configured(self, settings: Settings) -> Callable[[], Any]:
        targets = self.problem.targets
        config = {"dataset": "job", "item_num": len(self.items), "group_num": len(targets), **settings}
        # It reads the groups from a file at a fixed place below the working folder.
        with TemporaryDirectory() as scratch, chdir(scratch):
            folder = Path("recommendation/processed_dataset/job")
            folder.mkdir(parents=True)
            groups = dict(enumerate(self.problem.group[self.items].tolist()))
            (folder / "iid2pid.json").write_text(json.dumps(groups))
            reranker = self.reranker(config)
        reranker.weights = targets  # The constructor fails on an array.
        return lambda: reranker.rerank(self.matrix, self.problem.k)

    def lists(self, result: Any) -> np.ndarray:
        return self.items[np.array(result)]


class CPFair(FairDiverse):
    """Takes no targets: `lambda` sets how hard it pushes towards equal shares, or away if below 0."""

    title, model = "FairDiverse CPFair", "CPFair"
    space = Space(
        "lambda", [-1, -0.1, -0.01, 0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3], [{}], zooms=14, users=1000
    )


class PMMF(FairDiverse):
    """Gives each group its share of the slots as a budget, and solves a small programme after each user."""

    title, model = "FairDiverse P-MMF", "PMMF"
    space = Space(
        "learning_rate",
        [1e-4, 1e-3, 1e-2, 0.1, 1],
        [{"lambda": 0.01, "gamma": 0.3}, {"lambda": 10, "gamma": 1}],
        zooms=3,
        zoom_on_all=False,
        # Its exposure gap is least when it learns nothing and its budgets fill the last users' lists with
        # one group. That loses several times the score, and would not be P-MMF at its best.
        aims_at_exposure=False,
    )


class FaIr(Method):
    """Puts a floor under one protected group in every prefix of every list."""

    title, most_groups = "LensKit FA*IR", 2
    space = Space(
        "p", [x / 10 for x in range(1, 10)], [{"alpha": x} for x in (0.1, 0.3, 0.6, 0.9)], zooms=6, users=600
    )

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        _do_without()
        from lenskit.data import DatasetBuilder, ItemList

        shown = np.bincount(problem.group[problem.plain()].ravel(), minlength=2)
        lacking = np.argmin(shown / shown.sum() - problem.targets)
        items, builder = np.arange(len(problem.group)), DatasetBuilder()
        builder.add_entities("item", items)
        builder.add_scalar_attribute("item", "protected", items, problem.group == lacking)
        self.data = builder.build()
        self.candidates = [
            ItemList(item_nums=problem.item[own], vocabulary=self.data.items, ordered=True)
            for own in problem.rows()
        ]

    def configured(self, settings: Settings) -> Callable[[], Any]:
        from lenskit.reranking import FAIRReranker

        reranker = FAIRReranker(n=self.problem.k, **settings)
        reranker.train(self.data)
        return lambda: [reranker(items) for items in self.candidates]

    def lists(self, result: Any) -> np.ndarray:
        return np.array([items.ids() for items in result])


class DetConstSort(Method):
    """Gives every list the same quotas. It is asked for shares in proportion to `target ** power`.

    They add up to `total`: the lower, the further an item may sink to restore the order of scores.
    """

    title = "FairRankTune DetConstSort"
    space = Space(
        "power", [0, 0.25, 0.5, 0.75, 1, 1.5, 2], [{"total": x} for x in (1, 0.5)], zooms=4, zoom_on_all=False
    )

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        import pandas as pd

        self.groups = dict(enumerate(problem.group.tolist()))
        self.frames = [
            (pd.DataFrame(problem.item[own]), pd.DataFrame(problem.score[own])) for own in problem.rows()
        ]

    def configured(self, settings: Settings) -> Callable[[], Any]:
        from FairRankTune.Rankers import DETCONSTSORT

        asked = self.problem.targets ** settings["power"]
        shares = dict(enumerate((settings["total"] * asked / asked.sum()).tolist()))
        return lambda: [
            DETCONSTSORT(items, self.groups, scores, shares, self.problem.k)[0]
            for items, scores in self.frames
        ]

    def lists(self, result: Any) -> np.ndarray:
        return np.array([frame[0].to_numpy() for frame in result])
