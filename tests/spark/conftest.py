import os
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def _session(master):
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "3",
        "spark.locality.wait": "0",
        "spark.ui.liveUpdate.period": "0",
        "spark.sql.adaptive.coalescePartitions.enabled": "false",
    }
    session = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


@pytest.fixture(scope="module")
def spark():
    with _session("local[2]") as session:
        yield session


@pytest.fixture(scope="module")
def cluster():
    """Two executor processes of one core each."""
    with _session("local-cluster[2,1,1024]") as session:
        yield session
