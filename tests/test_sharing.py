"""Models and results cross processes, and threads leave the process's settings as they were."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
from support import SURVEY, simulated
from threadpoolctl import threadpool_info, threadpool_limits

import fitline as fl

RESULTS = {
    "model": lambda model: model,
    "checks": lambda model: model.check(),
    "advice": lambda model: model.advise(),
    "anova": lambda model: model.anova(),
    "contrasts": lambda model: model.contrasts("g"),
    "boxcox": lambda model: model.boxcox(),
    "tests": lambda model: model.tests(),
    "table": fl.table,
    "cor": lambda model: fl.cor(SURVEY, ["x", "y", "g"]),
    "describe": lambda model: fl.describe(SURVEY),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_result_survives_pickling(make):
    result = make(fl.lm("y ~ x + g", SURVEY, se="hc3"))
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), str(copy)) == (result.to_dict(), str(result))


def test_an_unpickled_model_goes_back_to_its_rows():
    model = fl.lm("y ~ x + g", SURVEY)
    assert pickle.loads(pickle.dumps(model)).influence().equals(model.influence())


def test_threads_leave_blas_and_matplotlib_alone():
    data = simulated(300_000)
    model = fl.lm("y ~ x", SURVEY)

    def work(k):
        return fl.lm("y ~ x + z", data).n if k % 2 else model.plot("qq")

    def settings():
        return [pool["num_threads"] for pool in threadpool_info()], dict(matplotlib.rcParams.copy())

    work(0), work(1)  # so that every library is loaded
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = settings()
        list(pool.map(work, range(16)))
        assert settings() == before
