select user_id, item_id from {{ ref("ratings") }} where part = 'train'
