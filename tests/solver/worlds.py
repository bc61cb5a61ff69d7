"""Random problems for the fit, as arrays, with plain counts and a programme that share none of its code."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, softmax

from geofair_db.solver.array_candidates import ArrayCandidates
from geofair_db.solver.limits import Limits
from geofair_db.solver.lists import ListConstraints
from geofair_db.solver.members import Members
from geofair_db.solver.pool import Pool
from geofair_db.solver.repair import repair
from geofair_db.solver.statuses import outcomes

SCORES = {
    "logits": lambda z, rng: z,
    "probabilities": lambda z, rng: expit(1.5 * z - 6 + rng.normal(size=(len(z), 1))),
    "softmax": lambda z, rng: softmax(4 * z, axis=1),
    "stars": lambda z, rng: np.clip(np.round(2.5 + z), 1, 5),
    "clipped": lambda z, rng: np.clip(3.5 + z, 1, 5),
    "counts": lambda z, rng: np.tile(np.floor(20 * np.exp(z.mean(axis=0))), (len(z), 1)),
    "ranks": lambda z, rng: -np.log(1 + (-z).argsort(axis=1).argsort(axis=1)),
    "scales": lambda z, rng: np.exp(z / 2 + 2 * rng.normal(size=(len(z), 1))),
}


@dataclass
class World:
    """`member` is items by groups. `item` and `score` are users by candidates, best first."""

    item: np.ndarray
    score: np.ndarray
    member: np.ndarray
    groups: list
    low: np.ndarray
    high: np.ndarray
    of_all_slots: bool
    constraints: ListConstraints
    weights: np.ndarray
    traffic: np.ndarray | None = None
    relative: bool = False
    tolerance: float = 0.0

    @property
    def held(self):
        return np.array([name == "unknown" for _, name in self.groups])

    @property
    def user_weights(self):
        return np.ones(len(self.item)) if self.traffic is None else self.traffic

    def repaired(self, both_passes=True):
        """Return the pool, the limits, the repair, its rows of outcomes and each user's columns as shown."""
        owner, group = np.nonzero(self.member)
        members, pattern = Members.distinct(owner, group, self.member[owner, group], *self.member.shape)
        limits = Limits(
            members=members,
            groups=self.groups,
            segments=[None],
            min_share=self.low[None],
            max_share=self.high[None],
            of_all_slots=self.of_all_slots,
            tolerance=self.tolerance,
        )
        users = np.arange(len(self.item))
        source = ArrayCandidates(
            user_ids=pl.Series(users),
            starts=users * self.score.shape[1],
            lengths=(self.score > -np.inf).sum(axis=1),
            scores=self.score.ravel(),
            items=self.item.ravel(),
            patterns=pattern,
            segment=0 * users,
            traffic=self.traffic,
        )
        loss = "relative" if self.relative else "score"
        pool = Pool(source, limits, self.constraints, self.weights, loss=loss)
        made = repair(pool, limits, both_passes=both_passes)
        rows = outcomes(
            limits,
            self.constraints,
            pool.plain,
            made.lists.tally,
            made.shortfalls,
            {},
            both_passes=both_passes,
        )
        rank = pool.rows(made.lists.row.ravel())["rank"].to_numpy().reshape(made.lists.row.shape)
        return pool, limits, made, rows, np.where(made.lists.score > -np.inf, rank - 1, -1)

    def amounts(self, columns):
        """Return the slots and exposure of each group, and what they are a share of. -1 marks no item."""
        worth = (
            (columns >= 0) * self.user_weights[:, None] * np.array([self.weights**0, self.weights])[:, None]
        )
        found = np.einsum("kur,urg->kg", worth, self.member[np.take_along_axis(self.item, columns, 1)])
        base = worth.sum(axis=(1, 2))[:, None] + 0 * found
        for number, (scheme, name) in enumerate(self.groups):
            if not self.of_all_slots and name != "unknown":
                base[:, number] -= found[:, self.groups.index((scheme, "unknown"))]
        return found, base

    @property
    def plain(self):
        k = self.constraints.k
        return np.where(self.score[:, :k] > -np.inf, np.arange(k), -1)

    def loss(self, columns):
        units = self.score[:, self.constraints.protect_top, None] if self.relative else 1
        score = np.nan_to_num(self.score, neginf=0) / np.where(np.greater(units, 0), units, 1)
        before, after = (np.take_along_axis(score, each, 1) * (each >= 0) for each in (self.plain, columns))
        return self.user_weights @ (before - after) @ self.weights

    def least(self, *, kinds=2, minimax=False):
        """Return the least loss of fractional lists within all limits, or None if there are none.

        With `minimax`, return the least that the largest relative miss can be.
        """
        k, top = self.constraints.k, self.constraints.protect_top
        user, place, rank = np.nonzero((self.score > -np.inf)[:, :, None] & (self.plain >= 0)[:, None, :])
        allowed = (np.minimum(place, rank) >= top) | (place == rank)
        # As in `oracles.least_loss`, nothing is lost if the nth item with the same groups starts at rank n.
        kind = np.unique(self.member, axis=0, return_inverse=True)[1].ravel()[self.item]
        allowed &= rank >= np.tril(kind[:, :, None] == kind[:, None, :], -1).sum(axis=2)[user, place]
        user, place, rank = user[allowed], place[allowed], rank[allowed]

        def sums(keys, values=1.0):
            numbers = np.unique(keys, return_inverse=True)[1]
            return sparse.csr_array((values + 0.0 * numbers, (numbers, np.arange(len(keys)))))

        filled, once, new = (
            sums(user * k + rank),
            sums(user * self.score.shape[1] + place),
            sums(user, place >= k),
        )
        had, base = self.amounts(self.plain)
        rows, ends = [once, new], [np.ones(once.shape[0]), np.full(new.shape[0], self.constraints.newcomers)]
        sizes = [0 * ends[0], 0 * ends[1]]
        for kind, worth in enumerate([self.weights**0, self.weights][:kinds]):
            gets = self.member[self.item[user, place]].T * worth[rank] * self.user_weights[user]
            low = np.where(self.held, had[kind], (self.low - self.tolerance) * base[kind])
            high = np.where(self.held, had[kind], (self.high + self.tolerance) * base[kind])
            rows.append(sparse.csr_array(np.vstack([gets, -gets])))
            ends.append(np.concatenate([high, -low]))
            sizes.append(np.maximum(np.abs(ends[-1]), 1) * ~np.tile(self.held, 2) * minimax)
        units = np.where(self.score[:, top] > 0, self.score[:, top], 1)[user] if self.relative else 1
        gain = self.user_weights[user] * self.weights[rank] * self.score[user, place] / units
        solved = linprog(
            np.append(-gain / gain.std() * (not minimax), 1),
            A_ub=sparse.hstack([sparse.vstack(rows), -np.concatenate(sizes)[:, None]]),
            b_ub=np.concatenate(ends),
            A_eq=sparse.hstack([filled, np.zeros((filled.shape[0], 1))]),
            b_eq=np.ones(filled.shape[0]),
            method="highs-ipm",
        )
        assert solved.status in (0, 2), solved.message
        if solved.status == 2:
            return None
        return solved.x[-1] if minimax else gain[place == rank].sum() - gain @ solved.x[:-1]


def scheme(rng, name, items, groups, *, shared=0.0, unknown=0.0, overlapping=False):
    """Return a scheme's groups and memberships. The first group is the largest."""
    odds = 1 / np.arange(1, groups + 1) ** 1.2
    member = np.zeros((items, groups + 1))
    home, partner = rng.choice(groups, (2, items), p=odds / odds.sum())
    for chosen in (home, np.where(rng.random(items) < shared, partner, home)):
        member[np.arange(items), chosen] += 0.5
    member = np.ceil(member) if overlapping else member
    member[rng.random(items) < unknown] = np.eye(groups + 1)[-1]
    return [(name, f"{name}{n}") for n in range(groups)] + [(name, "unknown")], member


def world(
    seed,
    scores,
    *,
    users=120,
    depth=40,
    k=5,
    schemes=1,
    own=None,
    rails=None,
    service=False,
    hard=None,
    overlap=0.3,
):
    """Draw a problem. A `service` has rank weights, traffic or relative loss. `hard` limits ask much."""
    rng = np.random.default_rng(seed)
    own, hard = (rng.random() < 0.6 if own is None else own), (rng.random() < 0.35 if hard is None else hard)
    items = int(depth * (rng.choice([1, 3, 8]) if hard else 1.5))
    options = {"shared": rng.choice([0, 0.25]), "unknown": rng.choice([0, 0.06])}
    parts = [
        scheme(
            rng,
            "abc"[n],
            items,
            rng.integers(2, 7 - 2 * n),
            **options,
            overlapping=own and rng.random() < overlap,
        )
        for n in range(schemes)
    ]
    groups, member = [group for names, _ in parts for group in names], np.hstack([each for _, each in parts])
    z = rng.normal(size=(users, items)) + 0.5 * rng.normal(size=items) + (1.5 if hard else 0.5) * member[:, 0]
    item = np.argsort(-z, axis=1)
    score = np.take_along_axis(SCORES[scores](z, rng).astype(float), item, 1)
    order = np.argsort(-score, axis=1, kind="stable")[:, :depth]
    item, score = np.take_along_axis(item, order, 1), np.take_along_axis(score, order, 1)
    score[
        (rng.random(users) < 0.03)[:, None] & (np.arange(depth) >= rng.integers(1, 2 * k, (users, 1)))
    ] = -np.inf

    share = np.concatenate([each.sum(axis=0) / (items - (not own) * each[:, -1].sum()) for _, each in parts])
    low, high, tolerance = share, share, 0.0 if own else rng.choice([0, 0, 0.02])
    if own:
        rule, stretch = (
            rng.choice(4, len(share), p=[0.4, 0.3, 0.2, 0.1]),
            rng.uniform(0.9, 1.8 if hard else 1.1, len(share)),
        )
        low = np.choose(rule, [0, (share * stretch).clip(max=0.9), 0, share])
        high = np.choose(rule, [1, 1, (share / stretch).clip(max=1), share])
    if rails is None:
        rails = {
            "protect_top": int(rng.choice([0, 0, 1])),
            "max_changes": rng.choice([None, None, 1 if hard else 3]),
        }
    held = np.array([name == "unknown" for _, name in groups])
    made = World(
        item,
        score,
        member,
        groups,
        np.where(held, np.nan, low),
        np.where(held, np.nan, high),
        own,
        ListConstraints(k, **rails),
        1 / np.log2(np.arange(2, k + 2)),
        tolerance=tolerance,
    )
    if service:
        made.weights = [made.weights, 0.7 ** np.arange(k), 3.0 / (1 + np.arange(k) // 2)][rng.integers(3)]
        traffic = 10 ** rng.uniform(0, 1, users)
        made.traffic = traffic / traffic.mean() if rng.random() < 0.6 else None
        made.relative = bool(rng.random() < 0.5 and score[score > -np.inf].min() >= 0)
    return made
