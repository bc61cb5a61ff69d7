"""Measure and re-rank a Spark DataFrame. Only labels, counts and a bounded sample reach the driver."""

from geofair_db.engines.spark.measuring import measure
from geofair_db.engines.spark.repairing import SparkRepaired, repair, rerank

# Programs written for 0.1.0 and 0.2.0 import the result of `repair` under this name.
Repaired = SparkRepaired

__all__ = ["Repaired", "SparkRepaired", "measure", "repair", "rerank"]
