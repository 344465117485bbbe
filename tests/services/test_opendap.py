"""OPeNDAP, with pydap as the server."""

import urllib.parse

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from pydap.handlers.lib import BaseHandler
from pydap.model import BaseType, DatasetType, GridType, SequenceType, StructureType
from webob import Request

TEMP = np.arange(6 * 50 * 70, dtype="f4").reshape(6, 50, 70)


@pytest.fixture
def serve(web):
    """Serves a dataset of these variables, and returns its URL."""

    def serve(*variables, **attributes):
        dataset = DatasetType("d", **attributes)
        for variable in variables:
            dataset[variable.name] = variable

        def intercept(request):
            response = Request.blank(request.path).get_response(BaseHandler(dataset))
            return request.answer(response.status_int, response.body, {"Content-Type": response.content_type})

        web.intercept = intercept
        return f"{web.url}/d.nc"

    return serve


def temperature():
    grid = GridType("temp", units="K")
    grid["temp"] = BaseType("temp", TEMP, dims=("time", "y", "x"))
    for name, size in zip(("time", "y", "x"), TEMP.shape, strict=True):
        grid[name] = BaseType(name, np.arange(size) * 10.0, dims=(name,))
    return grid


def test_a_grid_comes_with_its_coordinates_and_attributes(tabgrid, serve):
    tabgrid(f"convert {serve(temperature(), NC_GLOBAL={'title': 'a; {b}', 'levels': [1, 2]})} out.nc")
    found = xr.load_dataset("out.nc")
    np.testing.assert_array_equal(found.temp, TEMP)
    np.testing.assert_array_equal(found.y, np.arange(50) * 10.0)
    assert found.temp.dims == ("time", "y", "x") and found.temp.units == "K"
    assert found.title == "a; {b}" and list(found.levels) == [1, 2]


@pytest.mark.parametrize("selection", ["--slice time=2:3,x=5:9", "--sel time=20..20,x=50..80"])
def test_the_selection_is_sent_to_the_server(tabgrid, serve, web, selection):
    tabgrid(f"convert {serve(temperature())} out.npy --vars temp {selection}")
    np.testing.assert_array_equal(np.load("out.npy"), TEMP[2:3, :, 5:9])
    assert "/d.nc.dods?temp.temp[2:1:2][0:1:49][5:1:8]" in map(urllib.parse.unquote, web.paths)
    assert sum(web.sent) < TEMP.nbytes / 5


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4", "u4", "f4", "f8"])
def test_every_type_keeps_its_extremes(tabgrid, serve, dtype):
    limits = np.finfo(dtype) if dtype.startswith("f") else np.iinfo(dtype)
    values = np.array([limits.min, 1, limits.max], dtype)
    url = serve(BaseType("many", values, dims=("n",)), BaseType("one", np.array(limits.max, dtype)))
    tabgrid(f"convert {url.replace('http', 'dap2+http')} out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["many"], values, strict=True)
    np.testing.assert_array_equal(np.load("out.npz")["one"], values[2], strict=True)


def test_a_structure_is_a_group_and_odd_names_are_escaped(tabgrid, serve):
    station = StructureType("station")
    station["place name"] = BaseType("place name", np.array(["Oslo", "", "Bergen"]), dims=("n",))
    assert tabgrid(f"convert {serve(station)} - --to jsonl --group station").splitlines() == [
        f'{{"place name":"{name}"}}' for name in ("Oslo", "", "Bergen")
    ]


def test_a_sequence_is_a_table(tabgrid, serve, web):
    rows = np.array([(n, n / 2, f"s{n}") for n in range(9000)], [("id", "i4"), ("half", "f8"), ("site", "S8")])
    sequence = SequenceType("obs")
    for name in rows.dtype.names:
        sequence[name] = BaseType(name)
    sequence.data = rows
    tabgrid(f"convert {serve(sequence)} out.parquet --vars site,id")
    assert pq.read_table("out.parquet").to_pydict() == {"site": [f"s{n}" for n in range(9000)], "id": list(range(9000))}
    assert web.paths[-1] == "/d.nc.dods?obs.id,obs.site"


def test_a_cut_answer_is_an_error(tabgrid, serve, web):
    url, whole = serve(temperature()), web.intercept

    def intercept(request):
        answer = request.answer
        request.answer = lambda status, body, headers: answer(status, body[:-8], headers)
        try:
            return whole(request)
        finally:
            del request.answer

    web.intercept = lambda request: (intercept if ".dods" in request.path else whole)(request)
    assert "cut short" in tabgrid.refuses(f"convert {url} out.nc")


def test_a_constraint_in_the_url_is_refused(tabgrid, serve):
    assert "--vars" in tabgrid.refuses(f"info {serve(temperature())}?temp")
