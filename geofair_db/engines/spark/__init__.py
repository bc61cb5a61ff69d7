"""Measure and re-rank a Spark DataFrame. Only labels, counts and a bounded sample reach the driver."""

from geofair_db.engines.spark.measuring import measure
from geofair_db.engines.spark.repairing import SparkRepaired, repair, rerank

__all__ = ["SparkRepaired", "measure", "repair", "rerank"]
