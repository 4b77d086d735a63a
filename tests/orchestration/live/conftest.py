import pytest

from deploy.demo import promote
from tests.orchestration.cluster import Cluster
from tests.support.postgres import Postgres


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    postgres = Postgres()
    try:
        with Cluster.start(tmp_path_factory.mktemp("cluster"), postgres) as started:
            yield started
    finally:
        postgres.remove()


@pytest.fixture(scope="package")
def demo(cluster):
    """The bundled example, triggered with no logical date and an empty form."""
    return promote(cluster.api)
