version: 2

models:
  - name: geofair_disparity
    description: One row per scheme, basis and group, over all users. A gap below zero means under-recommended.
  - name: geofair_disparity_by_segment
    description: The same for each segment of users, against its own targets. Empty without geofair_segments.
  - name: geofair_representation
    description: Each group's share of the labelled items and of the training ratings.
  - name: geofair_item_groups
    description: One row per scheme, item and group, with the part of the item that counts for the group.
  - name: geofair_disparity_by_day
    description: The figures of geofair_log for each day in UTC and surface. A null surface stands for all.
