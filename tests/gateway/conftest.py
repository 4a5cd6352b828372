import pytest

from tests.support.patience import make_patient


@pytest.fixture(autouse=True)
def patient_gateway(monkeypatch):
    make_patient(monkeypatch)
