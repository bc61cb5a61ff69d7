"""The sizes past which input is refused. docs/limits.md lists them."""

MAX_K = 1000  # sql/views/internal/geofair_discounts.sql counts up to the same number
MAX_GROUPS = 1000
MAX_SEGMENTS = 1000
MAX_SURFACES = 1000
MAX_LINE_BYTES = 2_000_000
MAX_UNPACKED_BYTES = 64 * 2**30
MAX_UNPACKED_RATIO = 200  # Real tables pack to between a half and a thirtieth.
ALWAYS_UNPACKED_BYTES = 256 * 2**20  # Up to here, any ratio will do.
MAX_WORKBOOK_BYTES = 2**30
MAX_SHEET_CELLS = 50_000_000
MAX_RUNS_PER_LOAD = 200
LOWEST_SCORE = -1e38  # Below this lie -inf and the lowest 32-bit float, with which implicit pads a list.
