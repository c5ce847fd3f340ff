"""Fitting and listing on Apache Spark. The events and the users stay on the executors."""

from chebycf.extras import needs_extra

with needs_extra("spark", "Running on Spark"):
    from chebycf.spark.fitting import fit
    from chebycf.spark.recommending import recommend

__all__ = ["fit", "recommend"]
