"""Copy the templates and formulas of sql/ into the dbt package, which can read no file outside itself."""
