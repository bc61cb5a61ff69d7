version: 2

models:
  - name: checked_lists
    data_tests:
      - geofair.geofair_within_tolerance:
          name: continents_get_their_share
          arguments:
            tolerance: 0.01
            scheme: continent
