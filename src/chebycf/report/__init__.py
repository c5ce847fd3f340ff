"""A model's report, as one HTML page or as Matplotlib figures. It needs the extra `plot`."""

from chebycf.extras import needs_extra

with needs_extra("plot", "A plot or a report"):
    from chebycf.report.report import Report

__all__ = ["Report"]
