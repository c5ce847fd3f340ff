import os
import sys

import pytest

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "3",
    "spark.locality.wait": "0",
    "spark.ui.liveUpdate.period": "0",
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
}


@pytest.fixture(scope="session")
def session_on():
    """A process has one session at a time. It stays, with its warm workers, until another master or None is asked."""
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}

    def session_on(master):
        if (active := SparkSession.getActiveSession()) and active.sparkContext.master != master:
            active.stop()
        return master and SparkSession.builder.master(master).config(map=SETTINGS).getOrCreate()

    yield session_on
    session_on(None)


@pytest.fixture(scope="module")
def spark(session_on):
    return session_on("local[2]")


@pytest.fixture(scope="module")
def cluster(session_on):
    """Two executor processes of one core each."""
    return session_on("local-cluster[2,1,1024]")
