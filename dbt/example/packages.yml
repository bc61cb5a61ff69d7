packages:
  - local: ../geofair
