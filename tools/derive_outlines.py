"""Derive world.json from the npm package world-atlas 2.0.2, which holds Natural Earth 4.1.0.

npm pack world-atlas@2.0.2 && tar xzf world-atlas-2.0.2.tgz
python tools/derive_outlines.py package > geofair_db/report/world.json
"""

import csv
import json
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import numpy as np

# Natural Earth gives these no ISO number.
BY_NAME = {"Kosovo": "XK", "N. Cyprus": "CY", "Somaliland": "SO"}
CENTRE = 11  # With this meridian in the middle, the edge of the map runs through the Bering Strait.
SCALE = 400
SMALL_AREA = 150  # About Switzerland's. Anything smaller also gets a dot.


def equal_earth(degrees: np.ndarray) -> np.ndarray:
    """Project longitudes and latitudes as Šavrič, Patterson and Jenny (2019) do, which keeps areas true.

    >>> equal_earth(np.array([[180.0, 0.0], [0.0, 90.0]])).round(3).tolist()
    [[2.707, 0.0], [0.0, 1.317]]
    """
    longitude, latitude = np.radians(degrees).T
    angle = np.arcsin(np.sqrt(3) / 2 * np.sin(latitude))
    height = np.polynomial.Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
    return np.column_stack(
        [2 / np.sqrt(3) * longitude * np.cos(angle) / height.deriv()(angle), height(angle)]
    )


def read_rings(path: Path) -> dict[str, list[np.ndarray]]:
    """Return the projected rings of each country in a TopoJSON file, by alpha-2 code."""
    table = (files("geofair_db.ingest.countries") / "cldr_countries.csv").read_text(encoding="utf-8")
    codes = {row["numeric"]: row["country"] for row in csv.DictReader(table.splitlines())}
    topology = json.loads(path.read_text(encoding="utf-8"))
    scale = topology["transform"]["scale"]
    shift = topology["transform"]["translate"]
    # TopoJSON stores each arc as steps from point to point, and a ring names a reversed arc as ~n.
    arcs = [np.cumsum(arc, axis=0) * scale + shift for arc in topology["arcs"]]
    rings = defaultdict(list)
    for shape in topology["objects"]["countries"]["geometries"]:
        code = codes.get(shape.get("id")) or BY_NAME.get(shape["properties"]["name"])
        if code in (None, "AQ"):
            continue
        for polygon in shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]:
            for ring in polygon:
                points = np.concatenate([(arcs[n] if n >= 0 else arcs[~n][::-1])[1:] for n in ring])
                longitude = np.unwrap(points[:, 0], period=360) - CENTRE
                points[:, 0] = longitude - 360 * np.round(longitude.mean() / 365)
                rings[code].append(equal_earth(points) * SCALE)
    return rings


def area(ring: np.ndarray) -> float:
    """Return the area inside a ring."""
    x, y = ring.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def derive(folder: Path) -> dict[str, dict[str, list]]:
    """Return coarse outlines, as x and y in turn, and a dot for each country too small to see in them."""
    coarse, fine = (read_rings(folder / f"countries-{scale}.json") for scale in ("110m", "10m"))
    return {
        "outlines": {
            code: [ring.round().astype(int).ravel().tolist() for ring in rings]
            for code, rings in sorted(coarse.items())
        },
        "dots": {
            code: max(rings, key=area).mean(axis=0).round().astype(int).tolist()
            for code, rings in sorted(fine.items())
            if sum(map(area, coarse.get(code, []))) < SMALL_AREA
        },
    }


if __name__ == "__main__":
    print(json.dumps(derive(Path(sys.argv[1])), separators=(",", ":")))
