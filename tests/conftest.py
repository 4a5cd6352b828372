"""A real broker and a real Redis for each process of the run, and a namespace for each test."""

import asyncio
import gc
import os
import uuid
from collections import ChainMap
from concurrent.futures import wait
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import hypothesis
import pytest
from confluent_kafka.admin import AdminClient
from filelock import FileLock
from hypothesis.internal.conjecture import providers

from hippostream import Client, Problem, Settings
from hippostream.database import Database
from hippostream.kafka.topics import ensure_topics
from hippostream.memory import Memory
from hippostream.memory.recall.passages import PassageRecall
from hippostream.memory.write.indexer import Indexer
from hippostream.memory.write.writer import Writer
from hippostream.models import open_llm
from hippostream.models.chat_format import ChatFormat
from hippostream.models.conversion import convert
from hippostream.reasoning.solver import Solver
from hippostream.schemas import Topics
from hippostream.settings import DEFAULT_LOCAL_MODEL, ENV_PREFIX, cache_folder
from hippostream.stack.ports import free_ports
from tests.support.changes import keys_holding
from tests.support.commands import Command
from tests.support.encoders import open_shared_encoder
from tests.support.in_process import Finished, run_in_process
from tests.support.kafka import Kafka
from tests.support.memory import LIKE_APPLES, live_view
from tests.support.patience import BRISK, PATIENT
from tests.support.servers.scripted_llm import ScriptedLLM
from tests.support.servers.upstream import ScriptedUpstream
from tests.support.services import SharedBroker, container_services, local_services
from tests.support.workers import Workers

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# It would draw literals from the modules that earlier tests happen to have imported.
providers._get_local_constants = lambda: providers._local_constants

# A developer's own settings must not lead a test to their services.
for variable in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
    del os.environ[variable]

# As in the CLI: an idle OpenMP thread would spin on a core that another test needs.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# A test that uses one of these is slow, also if it does so through another fixture.
SLOW_FIXTURES = {"services", "spawn", "rig", "local_model"}
MOST_PROCESSES = 6  # each may load a model
BROKER_FOLDER = "TESTS_BROKER_FOLDER"


def pytest_addoption(parser):
    parser.addoption("--containers", action="store_true", help="get Kafka and Redis from Docker")
    parser.addoption("--running", action="store_true", help="use the servers of `hippostream up`")
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


def pytest_collection_finish():
    """The tests' imports make millions of objects, which each collection of garbage would visit."""
    gc.freeze()
    gc.set_threshold(20_000)  # as in the CLI


def is_slow(item):
    return bool(SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("slow"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Slow tests wait much, so they get more processes than there are cores."""
    spare = 0 if config.getoption("--quick") else 2
    return min((os.cpu_count() or 1) + spare, MOST_PROCESSES)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # the main process, whose variables the others inherit
        folder = TemporaryDirectory(prefix="hippostream-tests-")
        os.environ[BROKER_FOLDER] = folder.name
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(SharedBroker(Path(folder.name)).stop)


@pytest.fixture(scope="session")
def services(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("up")
    if request.config.getoption("--running"):
        serving = nullcontext(Settings(home=home))
    elif request.config.getoption("--containers"):
        serving = container_services()
    else:
        serving = local_services(SharedBroker(Path(os.environ[BROKER_FOLDER])), home)
    with serving as settings:
        yield settings


@pytest.fixture(scope="session")
def delete_topics(services):
    """Every client lists all topics, so each test would be slower than the one before."""
    admin = AdminClient({"bootstrap.servers": services.kafka, "log_level": 0})

    def delete_topics(namespace):
        names = Topics(namespace)
        wait(admin.delete_topics([*names.all, names.keys_required]).values())

    return delete_topics


@pytest.fixture(scope="session", autouse=True)
def shared_encoders():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hippostream.models.embedder.open_encoder", open_shared_encoder)
        yield


@pytest.fixture(scope="session")
def local_model():
    """Its name, once all of it is on disk: no process may find another's download half done."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "tests.lock"):
        convert(DEFAULT_LOCAL_MODEL, ChatFormat(DEFAULT_LOCAL_MODEL))
    return DEFAULT_LOCAL_MODEL


@pytest.fixture
def timings(request):
    """How the test's timings differ from the real ones. The nearest `timings` mark decides."""
    if request.node.get_closest_marker("real_timings"):
        return {}
    marks = request.node.iter_markers("timings")
    return ChainMap(*(mark.kwargs for mark in marks), PATIENT, BRISK)


@pytest.fixture
def llm():
    with closing(ScriptedLLM()) as server:
        yield server


@pytest.fixture
def upstream():
    with closing(ScriptedUpstream()) as server:
        yield server


@pytest.fixture
def settings(services, llm, timings, delete_topics):
    changes = {"namespace": f"test-{uuid.uuid4().hex[:8]}", "partitions": 2, "llm_url": llm.url}
    changes["gateway"] = f"127.0.0.1:{free_ports(1)[0]}"
    yield services.model_copy(update=changes).with_timings(**timings)
    delete_topics(changes["namespace"])


@pytest.fixture
async def database(settings):
    database = await Database.connect(settings.redis)
    yield database
    await database.close()


@pytest.fixture
def holding(database, settings):
    return lambda text: keys_holding(database.redis, settings.namespace, text)


@pytest.fixture
async def memory(database, settings):
    return await Memory(database, settings).opened()


@pytest.fixture
async def recall(memory):
    return await live_view(memory)


@pytest.fixture
def store(recall):
    return recall.store


@pytest.fixture
def indexer(recall):
    return Indexer(recall.store, recall.embedder)


@pytest.fixture
def writer(recall):
    return Writer(recall.store, recall.embedder)


@pytest.fixture
def embedded(recall, monkeypatch):
    """Every text that reaches the real embedder."""
    texts, embed = [], recall.embedder.embed

    async def spy(batch):
        texts.extend(batch)
        return await embed(batch)

    monkeypatch.setattr(recall.embedder, "embed", spy)
    return texts


@pytest.fixture
def passages(recall):
    return PassageRecall(recall.store, recall.embedder)


@pytest.fixture
async def model(settings):
    model = await open_llm(settings)
    yield model
    await model.close()


@pytest.fixture
def solve(memory, model, settings):
    solver = Solver(memory, model, settings)

    async def solve(text=LIKE_APPLES, **fields):
        return (await solver.solve(Problem(problem=text, **fields), "p")).answer

    return solve


@pytest.fixture
async def kafka(settings):
    await ensure_topics(settings)
    with closing(Kafka(settings)) as kafka:
        yield kafka


@pytest.fixture
async def client(settings):
    async with Client(settings) as client:
        yield client


@pytest.fixture
async def workers(settings, kafka):
    workers = Workers(settings)
    yield workers
    await workers.stop()


@pytest.fixture
def another_gateway(workers, upstream):
    async def start():
        address = f"127.0.0.1:{free_ports(1)[0]}"
        await workers.gateway(gateway=address, upstream_url=upstream.url, proxy_deadline_s=30)
        return f"http://{address}"

    return start


@pytest.fixture
async def http(settings):
    url = f"http://{settings.gateway}"  # no TLS, so no certificates need to be loaded
    async with httpx2.AsyncClient(base_url=url, timeout=120, trust_env=False, verify=False) as http:
        yield http


@pytest.fixture
def spawn():
    commands = []

    def spawn(settings, *arguments, **options):
        commands.append(Command(settings, *arguments, **options))
        return commands[-1]

    yield spawn
    for command in commands:
        command.process.terminate()
    for command in commands:
        command.close()


@pytest.fixture
def run(spawn, settings):
    """Runs a command to its end: in this process, unless asked or another is running there."""
    here = asyncio.Lock()

    async def run(*arguments, status=0, own_process=False):
        if own_process or here.locked():
            command = spawn(settings, *arguments)
            finished = Finished(await command.status(), command.stdout, command.stderr)
        else:
            async with here:
                finished = await run_in_process(settings, *arguments)
        assert finished.status == status, finished.stderr
        return finished

    return run
