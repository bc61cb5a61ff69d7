"""Programs that run on top of the package: the Spark job, and the generator of the dbt macros."""
