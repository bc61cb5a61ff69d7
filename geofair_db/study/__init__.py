"""The paper's study, run as `python -m geofair_db.study`. It uses the verbs as any user would."""
