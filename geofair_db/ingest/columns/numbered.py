"""Find the numbered columns, such as rec_1 to rec_10, over which a row spreads a user's list."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from geofair_db.ingest.columns.roles import Role, plain_name

# Before a number, these head a column of items too.
ITEM_STEMS = ("rec", "reco", "recommendation", "recommended", "top", "rank", "pos", "position")
# A plain name with one number in it, such as rec3 or item3score. Without the number it is the stem.
NUMBERED = re.compile(r"(?P<before>\D+)(?P<number>[0-9]{1,6})(?P<after>\D*)")


def numbered_columns(roles: Sequence[Role], headers: Sequence[str]) -> dict[str, list[int]]:
    """Return the places of each role that has numbered columns, in their order. None has unless items do."""
    sequences = numbered_sequences(headers)
    found = {}
    for role in roles:
        if not role.listed:
            continue
        stems = _fitting_stems(role, sequences, headers)
        if stems:
            found[role.name] = sequences.pop(stems[0])
        elif role.name == "item_id":
            break
    return found


def numbered_sequences(headers: Sequence[str]) -> dict[str, list[int]]:
    """Return the places of the columns that count up from 0 or 1 without a gap, by their stem.

    >>> numbered_sequences(["user", "rec_2", "rec_1", "year_2020"])
    {'rec': [2, 1]}
    """
    by_stem: dict[str, dict[int, int]] = defaultdict(dict)
    for place, header in enumerate(headers):
        if parts := NUMBERED.fullmatch(plain_name(header)):
            by_stem[parts["before"] + parts["after"]][int(parts["number"])] = place
    sequences = {}
    for stem, place_by_number in by_stem.items():
        numbers = sorted(place_by_number)
        has_no_gap = numbers[-1] - numbers[0] == len(numbers) - 1
        if len(numbers) > 1 and numbers[0] <= 1 and has_no_gap:
            sequences[stem] = [place_by_number[number] for number in numbers]
    return sequences


def _fitting_stems(role: Role, sequences: dict[str, list[int]], headers: Sequence[str]) -> list[str]:
    """Return the stems that could be the role's, the likeliest first."""
    if role.given is not None:
        own_columns = role.holders(headers)
        # The user names either the first of the columns or their stem.
        if own_columns:
            return [stem for stem, places in sequences.items() if own_columns == places[:1]]
        return [stem for stem in sequences if stem == plain_name(str(role.given))]
    names = [plain_name(name) for name in (*role.usual, *role.fallback)]
    if role.name != "item_id":
        return [stem for name in names for stem in sequences if stem.endswith(name)]
    # Beside rec_1 to rec_10, a column such as "recommendation" is not the items.
    if replace(role, last_resort=()).holders(headers):
        return []
    return [name for name in (*names, *ITEM_STEMS) if name in sequences]
