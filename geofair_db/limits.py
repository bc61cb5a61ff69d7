"""The sizes past which input is refused. docs/limits.md lists them."""

MAX_K = 1000  # sql/views/geofair_rank_weights.sql counts up to the same number
MAX_GROUPS = 1000
MAX_SEGMENTS = 1000
MAX_LINE_BYTES = 2_000_000
MAX_UNPACKED_BYTES = 64 * 2**30
