"""From candidates, stored or in memory, through the solver to rows. Also making up, and serving.

Every repair takes one path, `repairing.repair_run`. Only its two ends differ:

    stored_source.py    --+                                           +--> saving.py, to the database
                          +--> preparing.py --> solver --> summary.py +
    in_memory_source.py --+                                           +--> output.py, to the caller

On the way, making_up.py may shift the limits, or reuse.py may supply prices in place of a fit.
"""
