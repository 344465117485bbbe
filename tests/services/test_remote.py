"""Inputs behind HTTP and S3, and outputs to S3."""

import io
import os
import urllib.request
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

UNSIGNED = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}


@pytest.fixture
def table(tabgrid):
    """`t.parquet`: 13 MB, in 8 columns and 5 row groups."""
    random = np.random.default_rng(0)
    table = pa.table({name: random.random(200_000) for name in "abcdefgh"})
    pq.write_table(table, "t.parquet", row_group_size=40_000, use_dictionary=False)
    return table


@pytest.fixture
def grid(tabgrid):
    """40 steps of 320 kB."""
    values = np.random.default_rng(0).random((40, 200, 400), dtype="f4")
    return xr.Dataset({"temp": (("time", "y", "x"), values)}, {"time": np.arange(40)})


def assert_reads(tabgrid, url, table, **options):
    tabgrid(f"convert {url} out.parquet --overwrite", **options)
    assert pq.read_table("out.parquet").equals(table)


def fetch(seaweed, url):
    return urllib.request.urlopen(f"{seaweed}/{url.removeprefix('s3://')}").read()


def test_one_column_costs_its_own_bytes(tabgrid, web, table):
    assert_reads(tabgrid, f"{web.url}/t.parquet --vars c", table.select(["c"]))
    assert sum(web.sent) < 1.2 * table["c"].nbytes + 300_000


CHUNKED = {"temp": {"chunksizes": (1, 100, 100), "zlib": True}}
GRID_WRITERS = {
    "4.nc": lambda grid, path: grid.to_netcdf(path, encoding=CHUNKED),
    "3.nc": lambda grid, path: grid.to_netcdf(path, format="NETCDF3_64BIT", unlimited_dims=["time"]),
    "2.zarr": lambda grid, path: grid.to_zarr(path, zarr_format=2, encoding={"temp": {"chunks": (1, 100, 100)}}),
    "3.zarr": lambda grid, path: grid.to_zarr(
        path, encoding={"temp": {"chunks": (1, 100, 100), "shards": (20, 200, 400)}}
    ),
    "a.npy": lambda grid, path: np.save(path, grid.temp.values),
}


@pytest.mark.parametrize("name", GRID_WRITERS)
def test_one_step_costs_its_own_bytes(tabgrid, web, grid, name):
    GRID_WRITERS[name](grid, name)
    tabgrid(f"convert {web.url}/{name} out.npy --slice 17:18,:,: {'' if name == 'a.npy' else '--vars temp'}")
    np.testing.assert_array_equal(np.load("out.npy"), grid.temp[17:18])
    assert sum(web.sent) < 1.2 * grid.temp[0].nbytes + 500_000


SERVERS = {
    "without ranges": lambda request: request.send_file(ranges=False),
    "short ranges": lambda request: request.send_file(most=50_000),
    "ranges only at first": lambda request: request.number > 1 and request.send_file(ranges=False),
    "busy": lambda request: request.number in (1, 2, 5) and request.answer(503),
    "throttling": lambda request: request.number == 2 and request.answer(429, headers={"Retry-After": 1}),
    "dropping connections": lambda request: request.number in (1, 4) and request.send_file(cut=True),
    "redirecting": lambda request: "?" not in request.path and request.answer(302, headers={"Location": "?signed"}),
}


@pytest.mark.parametrize("server", SERVERS)
def test_an_awkward_server_gives_the_same_data(tabgrid, web, table, server):
    web.intercept = SERVERS[server]
    assert_reads(tabgrid, f"{web.url}/t.parquet", table)


def test_a_server_without_ranges_or_length_is_asked_once(tabgrid, web, table):
    headers = {"Content-Length": None, "Connection": "close"}
    web.intercept = lambda request: request.answer(200, Path("t.parquet").read_bytes(), headers)
    assert_reads(tabgrid, f"{web.url}/t.parquet --memory 20MB --vars a", table.select(["a"]))
    assert len(web.paths) == 1


FAILURES = {
    "changed while": lambda request: request.number == 3 and os.utime("t.parquet", (1, 1)),
    "503": lambda request: request.number > 1 and request.answer(503),
    "request failed": lambda request: request.number > 1 and request.send_file(cut=True),
    "too many redirects": lambda request: request.answer(302, headers={"Location": request.path}),
    "other bytes": lambda request: request.answer(206, b"abc", {"Content-Range": "bytes 7-9/100"}),
    "web page": lambda request: request.answer(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
    "404": lambda request: request.answer(404),
    "403": lambda request: request.answer(403, request.path.encode()),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_names_its_cause_and_no_secret(tabgrid, web, table, cause):
    web.intercept = FAILURES[cause]
    url = web.url.replace("//", "//me:hunter2@")
    message = tabgrid.refuses(f"convert {url}/t.parquet?token=hunter2 out.csv")
    assert cause in message and f"{web.url}/t.parquet" in message and "hunter2" not in message


def test_a_secret_in_a_url_reaches_no_output(tabgrid, web, table):
    url = f"{web.url.replace('//', '//me:hunter2@')}/t.parquet?token=hunter2"
    for command in (f"info {url}", f"info {url} --json", f"convert {url} out.arrow"):
        done = tabgrid.run(command)
        assert "hunter2" not in done.stdout + done.stderr
    assert web.logins[0] == "Basic bWU6aHVudGVyMg=="


def test_only_a_missing_chunk_reads_as_fill(tabgrid, web, grid):
    GRID_WRITERS["2.zarr"](grid.isel(time=[0]), "g.zarr")
    Path("g.zarr/temp/0.0.0").unlink()
    tabgrid(f"convert {web.url}/g.zarr/?token=1 out.npy --vars temp")
    assert np.isnan(np.load("out.npy")).sum() == 100 * 100
    assert all(path.endswith("?token=1") for path in web.paths if "/temp/" in path)
    web.intercept = lambda request: request.path.endswith("0.1.1") and request.answer(403)
    assert "403" in tabgrid.refuses(f"convert {web.url}/g.zarr again.npy --vars temp")


def test_a_web_url_cannot_be_written(tabgrid, web, table):
    assert "only be read" in tabgrid.refuses(f"convert t.parquet {web.url}/new.parquet")
    assert not web.paths


CLOUDS = {
    "s3": lambda url: {"AWS_ENDPOINT_URL": url, "AWS_METADATA_ENDPOINT": f"{url}/metadata"},
    "az": lambda url: {
        "AZURE_STORAGE_ENDPOINT": url,
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_MSI_ENDPOINT": f"{url}/metadata",
    },
    "gs": lambda url: {"GOOGLE_BASE_URL": url, "GOOGLE_BEARER_TOKEN": "token", "HOME": os.getcwd()},
}


@pytest.mark.parametrize("scheme", CLOUDS)
def test_each_cloud_is_read_from_its_endpoint_with_only_the_credentials_given(tabgrid, web, table, scheme):
    Path("bucket").symlink_to(".")
    assert_reads(tabgrid, f"{scheme}://bucket/t.parquet --vars b", table.select(["b"]), env=CLOUDS[scheme](web.url))
    assert all(path.startswith("/bucket/") for path in web.paths)
    assert set(web.logins) == {"Bearer token" if scheme == "gs" else None}
    assert sum(web.sent) < 1.2 * table["b"].nbytes + 300_000


def test_a_stores_complaint_shows_no_token(tabgrid, web):
    web.intercept = lambda request: request.answer(403, f"<Error><Code>Denied</Code>{request.path}</Error>".encode())
    environment = CLOUDS["az"](web.url) | {"AZURE_STORAGE_SAS_TOKEN": "sv=1&sig=hunter2"}
    message = tabgrid.refuses("info az://bucket/t.parquet", env=environment)
    assert "hunter2" in web.paths[0] and "hunter2" not in message and "403 Forbidden (Denied)" in message


def test_https_needs_a_trusted_certificate_and_is_never_left(tabgrid, web, secure_web, table):
    assert "certificate" in tabgrid.refuses(f"info {secure_web.url}/t.parquet")
    assert_reads(tabgrid, f"{secure_web.url}/t.parquet", table, env={"SSL_CERT_FILE": "cert.pem"})
    secure_web.intercept = lambda request: request.answer(302, headers={"Location": web.url + request.path})
    assert "unencrypted" in tabgrid.refuses(f"info {secure_web.url}/t.parquet", env={"SSL_CERT_FILE": "cert.pem"})
    assert not web.paths


def test_a_failed_upload_takes_back_its_chunks_and_sends_no_metadata(tabgrid, web, grid):
    stored, refused = set(), "/bucket/g.zarr/temp/c/7/0/0"

    def store(request):
        request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if request.command == "PUT" and request.path != refused:
            stored.add(request.path)
        elif request.command == "DELETE":
            stored.remove(request.path)
        else:
            return request.answer(403 if request.command == "PUT" else 404)
        return request.answer(200, headers={"ETag": '"1"'})

    web.intercept = store
    grid.to_netcdf("g.nc")
    environment = CLOUDS["s3"](web.url) | {"AWS_DISABLE_BULK_DELETE": "true"}
    assert "403" in tabgrid.refuses("convert g.nc s3://bucket/g.zarr --chunks time=1,y=200,x=400", env=environment)
    assert len(web.paths) > 4 and not stored and not any(path.endswith(".json") for path in web.paths)


def test_a_file_goes_to_s3_in_parts_and_comes_back(tabgrid, seaweed, s3, table):
    tabgrid(f"convert t.parquet {s3}/t.parquet --compression none")
    assert pq.read_table(io.BytesIO(fetch(seaweed, f"{s3}/t.parquet"))).equals(table)
    assert_reads(tabgrid, f"{s3}/t.parquet", table, env=UNSIGNED)


def test_an_object_is_replaced_only_when_asked_and_never_edited(tabgrid, seaweed, s3):
    Path("a.csv").write_text("n\n1\n")
    Path("b.csv").write_text("n\n2\n")
    url = f"{s3}/n.csv"
    tabgrid(f"convert a.csv {url}")
    assert "--overwrite" in tabgrid.refuses(f"convert b.csv {url}")
    assert "edited safely" in tabgrid.refuses(f"append b.csv {url}")
    assert fetch(seaweed, url) == b"n\n1\n"
    tabgrid(f"convert b.csv {url} --overwrite")
    assert fetch(seaweed, url) == b"n\n2\n"


def test_odd_keys_and_empty_objects(tabgrid, s3):
    Path("a.jsonl").write_text('{"n":1}\n')
    tabgrid(f"convert a.jsonl '{s3}/é +%41/full.jsonl'")
    tabgrid(f"convert a.jsonl {s3}/empty.jsonl --slice 0:0")
    assert tabgrid(f"convert '{s3}/é +%41' - --to jsonl") == '{"n":1}\n'
    assert tabgrid(f"convert {s3}/empty.jsonl - --to jsonl") == ""
    assert "no such object" in tabgrid.refuses(f"info {s3}/none.csv")


def test_zarr_goes_to_s3_and_comes_back(tabgrid, s3, grid):
    grid.to_netcdf("g.nc")
    tabgrid(f"convert g.nc {s3}/g.zarr --chunks time=1")
    tabgrid(f"convert {s3}/g.zarr back.nc")
    xr.testing.assert_equal(xr.load_dataset("back.nc"), grid)
    assert "in one step" in tabgrid.refuses(f"convert g.nc {s3}/g.zarr --overwrite")


def test_more_shards_than_one_page_of_a_listing(tabgrid, s3):
    text = "n\n" + "".join(f"{n}\n" for n in range(1100))
    Path("a.csv").write_text(text)
    tabgrid(f"split a.csv {s3}/shards --rows 1 --to csv")
    assert tabgrid(f"convert {s3}/shards - --to csv") == text


def test_a_closed_bucket_says_how_to_sign_in(tabgrid, s3):
    assert "AWS_ACCESS_KEY_ID" in tabgrid.refuses("info s3://closed/ready", env=UNSIGNED)
    message = tabgrid.refuses("info s3://closed/ready", env={"AWS_SECRET_ACCESS_KEY": "hunter2"})
    assert "SignatureDoesNotMatch" in message and "hunter2" not in message
