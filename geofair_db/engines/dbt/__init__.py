"""Write the SQL of the dbt package from the files in sql/ and the steps of `geofair sql`."""
