import math

import pytest
from hypothesis import HealthCheck, settings

import replicakit as rk

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The tests compile from cold, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REPLICAKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def gaussian():
    return rk.model("committee")


@pytest.fixture(scope="session")
def binary():
    return rk.model("committee", prior="binary")


@pytest.fixture(scope="session")
def large():
    return rk.model("committee", K=math.inf)


@pytest.fixture(scope="session")
def small():
    return rk.model("committee", K=math.inf, regime="small")


@pytest.fixture(scope="session", params=["gaussian", "binary", "large", "small"])
def model(request):
    return request.getfixturevalue(request.param)
