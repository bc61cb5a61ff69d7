"""Measure and re-rank inside other engines: plain SQL, dbt, PostgreSQL and Spark."""
