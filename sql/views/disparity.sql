-- One row per run, scheme, basis and group, over all users. A gap below zero means under-recommended.
--
-- disparate_visibility.sql and disparate_exposure.sql give the formulas.
select
    run as run,
    scheme as scheme,
    basis as basis,
    group_name as group_name,
    representation as representation,
    visibility as visibility,
    disparate_visibility as disparate_visibility,
    exposure as exposure,
    disparate_exposure as disparate_exposure,
    min_share as min_share,
    max_share as max_share,
    k as k,
    coproductions as coproductions,
    unknown_share as unknown_share
from geofair_gaps
where granularity = 'run' and pooled
