-- One row per run, scheme, basis and group: its share of the top-k slots, less its representation.
select
    run as run,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    disparate_visibility as disparate_visibility
from disparity
