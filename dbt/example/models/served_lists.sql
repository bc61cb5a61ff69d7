-- What users see. After a failed test, it keeps the last good lists.
{{ config(materialized="table") }}
select * from {{ ref("checked_lists") }}
