"""From candidates, stored or in memory, through the solver to rows. Also making up, and serving."""
