-- One row per run, scheme, basis and group: its share of the rank-weighted slots, less its representation.
select
    run as run,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    exposure as exposure,
    disparate_exposure as disparate_exposure
from disparity
