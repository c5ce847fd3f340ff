import pytest
from devices import TORCH_DEVICES, using


@pytest.fixture(params=TORCH_DEVICES)
def device(request):
    with using(request.param) as name:
        yield name
