name: example
version: "1.0.0"
config-version: 2
profile: example
seed-paths: ["../../data/sample"]

flags:
  send_anonymous_usage_stats: false
  require_ref_searches_node_package_before_root: true

vars:
  geofair_lists: "{{ ref('nightly_lists') }}"
  geofair_countries: "{{ ref('item_countries') }}"
  geofair_ratings: "{{ ref('training_ratings') }}"
