-- One row per user and relevant test item. With a threshold, a rating must reach it.
select
    ratings.user_id as user_id,
    ratings.item_id as item_id
from ratings
cross join geofair_settings as settings
where ratings.part = 'test'
    and ratings.is_latest
    and (
        settings.min_relevant_rating is null
        or (ratings.rating >= settings.min_relevant_rating and not ratings.is_implicit)
    )
