"""The re-ranker. It takes arrays and returns arrays, and docs/solver.md follows it step by step.

It gives each group two prices. Pass 1 admits each user's k candidates with the highest score plus admit
price, and pass 2 orders them by score plus position price. The work lies in finding the prices.

Read the files in this order.

1. What goes in and what comes out
   - `members.py`: which items belong to which groups.
   - `limits.py`: the shares that each group must get.
   - `base_scores.py`: what each loss makes of the model's scores. `log_odds.py` is one of them.
   - `lists.py`: the two sorts that turn priced scores into lists. `ties.py` parts equal scores.
   - `repair.py`: the entry point, which makes both passes. It returns the `Solution` of `solution.py`.
2. The fit, which finds the prices
   - `fit.py`: the loop. `goal.py` says what it aims at, and `stopping.py` when it ends.
   - `subproblem.py`: the lists under given prices. `counting.py` adds up their slots and exposure.
   - `swaps.py`: the swaps that a small move in prices would bring about. `swap_columns.py` merges them.
   - `step.py`: the linear programme that picks the cheapest swaps. `rounding.py` makes them whole.
   - `radius.py`: how far the next step may go.
3. Around the fit
   - `batch.py`: fits some segments side by side, to the precision that `precision.py` sets.
   - `feasibility.py`: how near any lists can come to limits that cannot be met.
   - `pool.py`: the candidates that have been read. `unread.py` says which others could matter, and
     `candidates.py` is where both come from. `array_candidates.py` is that source for arrays.
4. Judging the result
   - `statuses.py` and `reasons.py`: where each group stands, and why. `held_zeros.py` finds one cause.
   - `cost.py`: what the lists lose. `certificate.py` bounds what any lists must lose, from the
     lists that `best_lists.py` finds.

`indexing.py` and `programme.py` hold the plumbing for NumPy and for HiGHS.

These words have one meaning throughout.

    measure     slots or exposure: the first axis of amounts, limits and prices
    amount      a number of slots, or a sum of rank weights, with each user counted by their traffic
    rule        the limits on one measure of one group in one segment
    hard        of a floor, a cap or a ban, which must hold exactly; an exact target need only be near
    residual    how much more a group should get, or below zero how much less
    violation   the amount by which a hard rule is broken
    pattern     the memberships that some items share
    cell        a pattern within a segment; all of a cell's candidates have the same prices
    base score  the model's score as the loss sees it: as it is, divided by the user's best, or as log-odds
    worth       the base score plus the term for ties; with a price added, it is the priced score
    threshold   the priced score that a candidate must beat
    swap        two of a user's candidates changing places
    marginal    of the swap that the programme makes in part, which must then be made or left
    radius      how far a price may move in one step
    scale       about the fall in a list's scores that prices have to bridge
    offset      an index into a flattened array
"""
