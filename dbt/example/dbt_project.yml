name: example
version: "1.0.0"
config-version: 2
profile: example
seed-paths: ["../../data/sample"]

flags:
  send_anonymous_usage_stats: false

vars:
  geofair_lists: "{{ ref('served_lists') }}"
  geofair_countries: "{{ ref('item_countries') }}"
  geofair_ratings: "{{ ref('training_ratings') }}"
