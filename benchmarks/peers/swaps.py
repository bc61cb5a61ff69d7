"""The paper's re-ranker, one swap at a time: the tests' oracle, and a peer. Nothing here imports geofair_db.

Each pass makes the cheapest swap of any user, from a group above its target (a giver) to one below (a taker).
The paper has two groups, and stops when a swap would no longer bring them nearer. We extend it to several:
the group that a swap would take no nearer drops out, and the rest go on. In pass 2 a taker changes places
with the giver above it, and may jump over items of groups that have dropped out.
"""

import heapq
from collections.abc import Callable, Sequence
from math import log2

# The fall in score, the slots or exposure moved, the rank of the giver, and the place of the taker.
Swap = tuple[float, float, int, int]


def literal_swaps(
    scores: Sequence[Sequence[float]], groups: Sequence[bytes], targets: Sequence[float], k: int
) -> list[list[int]]:
    """Return each user's list, as places among that user's candidates.

    `scores` and `groups` give each user's candidates, best first. A group is an index into `targets`.
    """
    lists = [list(range(min(k, len(own)))) for own in groups]
    weights = [1 / log2(rank + 2) for rank in range(k)]
    gives, takes = bytearray(256), bytearray(256)

    def cheapest_entry(user: int) -> Swap | None:
        shown, group = lists[user], groups[user]
        for rank in range(len(shown) - 1, -1, -1):
            if gives[group[shown[rank]]]:
                # Takers enter in order of score, so none is left above the list's last item.
                place = group.translate(takes).find(1, shown[-1] + 1)
                return (
                    None if place < 0 else (scores[user][shown[rank]] - scores[user][place], 1, rank, place)
                )
        return None

    def bring_in(user: int, rank: int, place: int) -> None:
        del lists[user][rank]
        lists[user].append(place)

    def cheapest_rise(user: int) -> Swap | None:
        shown, group, score = lists[user], groups[user], scores[user]
        best, above = None, -1
        for rank, place in enumerate(shown):
            if gives[group[place]]:
                above = rank
            elif above >= 0 and takes[group[place]]:
                cost = score[shown[above]] - score[place]
                if best is None or cost <= best[0]:
                    best = cost, weights[above] - weights[rank], above, place
                above = -1
        return best

    def move_up(user: int, rank: int, place: int) -> None:
        shown = lists[user]
        shown[shown.index(place)] = shown[rank]
        shown[rank] = place

    def run(
        worth: Sequence[float], cheapest: Callable[[int], Swap | None], make: Callable[[int, int, int], None]
    ) -> None:
        held = [0.0] * len(targets)
        for shown, group in zip(lists, groups, strict=True):
            for amount, place in zip(worth, shown, strict=False):
                held[group[place]] += amount
        excess = [amount - target * sum(held) for amount, target in zip(held, targets, strict=True)]
        gives[: len(excess)] = bytes(amount > 0 for amount in excess)
        takes[: len(excess)] = bytes(amount < 0 for amount in excess)
        queue = [(swap[0], user, swap) for user in range(len(lists)) if (swap := cheapest(user))]
        heapq.heapify(queue)
        while queue:
            _, user, (_, step, rank, place) = heapq.heappop(queue)
            giver, taker = groups[user][lists[user][rank]], groups[user][place]
            if gives[giver] and takes[taker]:
                gives[giver], takes[taker] = excess[giver] > step / 2, -excess[taker] > step / 2
                if gives[giver] and takes[taker]:
                    make(user, rank, place)
                    excess[giver] -= step
                    excess[taker] += step
                elif not (any(gives) and any(takes)):
                    break
            if swap := cheapest(user):
                heapq.heappush(queue, (swap[0], user, swap))

    run([1] * k, cheapest_entry, bring_in)
    run(weights, cheapest_rise, move_up)
    return lists
