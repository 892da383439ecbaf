import gc
import os

# Test processes already fill the cores, and spinning OpenMP threads would starve each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ENFOLD_COMPILE_AHEAD"] = "false"  # It would take a core from the tests.

import pytest
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

import enfold  # noqa: E402
from enfold.engine.config import Config  # noqa: E402
from enfold.engine.storage.store import Store  # noqa: E402
from enfold.engine.training import hats, recipes, tables, vectors  # noqa: E402
from enfold.model.gpu.driver import gpu_of  # noqa: E402
from enfold.service.app import create_app  # noqa: E402
from postgres_server import PG_CTL, PostgresServer  # noqa: E402
from support import require, wait_until  # noqa: E402

if gpu_of("auto") is None:  # Triton reads this when a test module first imports the kernel.
    os.environ["TRITON_INTERPRET"] = "1"

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile(
    "seeded", derandomize=True, max_examples=40, phases=["generate"], **common
)
settings.register_profile("thorough", max_examples=400, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_configure():
    gc.set_threshold(50_000, 100)  # With torch loaded, a full collection takes a second.


def pytest_collection_modifyitems(items):
    """The tests on Ray are the longest. One worker starts with them, and so none ends on one."""
    on_ray = ("test_on_ray.py", "test_ray.py", "test_kuberay.py")
    items.sort(key=lambda item: item.path.name not in on_ray)
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _migrating_once():
    """The first new SQLite file gets the migrations, and later ones a dump of what they made."""
    upgrade, dumped = Store._upgrade, []

    def upgrade_or_copy(connection):
        raw = connection.connection.driver_connection
        if (
            connection.dialect.name != "sqlite"
            or raw.execute("PRAGMA schema_version").fetchone()[0]
        ):
            upgrade(connection)
        elif dumped:
            for statement in dumped:
                connection.exec_driver_sql(statement)
        else:
            upgrade(connection)
            dumped[:] = list(raw.iterdump())[1:-1]  # without BEGIN and COMMIT

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "_upgrade", staticmethod(upgrade_or_copy))
        yield


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_outside():
    """Above all, no test may reach the database that the developer's shell names."""
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - {"ENFOLD_COMPILE_AHEAD", "ENFOLD_CORPORA", "ENFOLD_DEVICE"}:
            if name.startswith("ENFOLD_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    require(PG_CTL, "PostgreSQL")
    server = PostgresServer()
    yield server
    server.remove()


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    """Whatever the test opens or starts uses a new PostgreSQL database. Gives its URL."""
    monkeypatch.setenv("ENFOLD_DATABASE_URL", url := postgres.new_database())
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def each_database(request):
    """Runs the test on both. Name it before `db` or `http`, or in `usefixtures`."""
    return request.getfixturevalue("on_postgres") if request.param == "postgres" else None


@pytest.fixture
def file(tmp_path):
    def write(content, name="sets.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def db(tmp_path):
    with enfold.open(tmp_path / "data") as database:
        yield database


@pytest.fixture
def http(tmp_path):
    with TestClient(create_app(Config(data=tmp_path / "data")), "http://127.0.0.1") as client:
        wait_until(lambda: client.get("/readyz").status_code == 200)
        yield client


@pytest.fixture
def brief_training(monkeypatch):
    """The real training, on few queries and for few steps, even where little leaks."""
    monkeypatch.setattr("enfold.engine.training.run.HARMLESS_SETS", 0)
    for recipe in (tables.TokenRecipe, tables.TextRecipe, vectors.CellRecipe):
        monkeypatch.setattr(recipe, "exam_size", 20)
        monkeypatch.setattr(recipe, "rounds", 1)
        monkeypatch.setattr(recipe, "queries_per_round", 20)
        monkeypatch.setattr(recipe, "steps_per_round", 3)
    for name, value in {"exam_size": 20, "rounds": 1, "steps_per_round": 3}.items():
        monkeypatch.setattr(f"enfold.engine.training.networks.NetworkRecipe.{name}", value)
    monkeypatch.setattr(hats.HatRecipe, "training_queries", 100)
    monkeypatch.setattr(hats, "CANDIDATES", 32)
    for recipe in (hats.HatRecipe, recipes.OneHotRecipe, recipes.ProjectionRecipe):
        monkeypatch.setattr(recipe, "exam_size", 20)
