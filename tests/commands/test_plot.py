"""`tabgrid plot`."""

import base64
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

SVG = "{http://www.w3.org/2000/svg}"
HIGHEST = (254, 232, 37)
BLUE = (41, 113, 205)


def pixels(png):
    """Decodes a PNG of 8-bit RGB or RGBA."""
    width, height, _, colour = struct.unpack(">IIBB", png[16:26])
    depth, data, at = (4 if colour == 6 else 3), b"", 8
    while at < len(png):
        length, name = struct.unpack(">I4s", png[at : at + 8])
        data += png[at + 8 : at + 8 + length] if name == b"IDAT" else b""
        at += 12 + length
    rows = np.frombuffer(zlib.decompress(data), "u1").reshape(height, -1).astype(int)
    filters, coded = rows[:, 0], rows[:, 1:].reshape(height, width, depth)
    image = np.zeros((height + 1, width + 1, depth), int)
    for diagonal in range(height + width - 1):
        y = np.arange(max(0, diagonal - width + 1), min(height, diagonal + 1))
        x = diagonal - y
        near = left, up, corner = np.array([image[y + 1, x], image[y, x + 1], image[y, x]])
        paeth = np.choose(abs(left + up - corner - near).argmin(0), near)
        image[y + 1, x + 1] = (coded[y, x] + np.choose(filters[y, None], [0, left, up, (left + up) // 2, paeth])) % 256
    return image[1:, 1:]


def drawn(tabgrid, arguments):
    tabgrid(f"plot {arguments} --out chart.svg --overwrite")
    return ElementTree.parse("chart.svg").getroot()


def texts(svg):
    return [text.text for text in svg.iter(f"{SVG}text")]


def lines(svg):
    return [np.array([at.split(",") for at in it.get("points").split()], float) for it in svg.iter(f"{SVG}polyline")]


def raster(svg):
    return pixels(base64.b64decode(svg.find(f"{SVG}image").get("href").split(",")[1]))


def test_the_shape_chooses_the_chart(tabgrid, weather):
    cuts = {"--slice lat=1,lon=1": "line", "--slice time=0": "map", "--slice time=0:1": "map", "": "histogram"}
    for cut, kind in cuts.items():
        assert f"({kind})" in tabgrid.run(f"plot weather.nc --vars temp {cut} --out a.svg --overwrite").stderr


def test_a_line_has_its_name_units_place_and_dates(tabgrid, weather):
    svg = drawn(tabgrid, "weather.nc --vars rain --slice lat=5,lon=5")
    assert {"rainfall", "rain [mm]", "time", "2024-01-06"} <= set(texts(svg))
    assert f"lat = {weather['lat'].values[5]}" in texts(svg)[1]
    [line] = lines(svg)
    assert np.corrcoef(line[:, 1], weather["rain"][:, 5, 5])[0, 1] == pytest.approx(-1, abs=1e-4)


def test_times_are_told_in_their_own_calendar(tabgrid):
    time = xr.Variable("time", [57, 58, 59, 60], {"units": "days since 2001-01-01", "calendar": "360_day"})
    xr.Dataset({"v": ("time", [1.0, 2, 4, 3])}, {"time": time}).to_netcdf("in.nc")
    assert "2001-02-30" in texts(drawn(tabgrid, "in.nc"))


def test_a_table_is_drawn_against_its_times_or_another_column(tabgrid):
    when = pd.to_datetime(["2020-01-04", "2020-01-01", "2020-01-02"])
    pd.DataFrame({"when": when, "a": [3, 1, 2], "b": [0.0, 4, 1]}).to_csv("in.csv", index=False)
    svg = drawn(tabgrid, "in.csv --vars a,b")
    assert {"when", "a", "b", "2020-01-03"} <= set(texts(svg))
    assert [np.diff(line[:, 0])[1] / np.diff(line[:, 0])[0] for line in lines(svg)] == pytest.approx([2, 2], abs=0.01)
    [line] = lines(drawn(tabgrid, "in.csv --vars a --x b"))
    assert line[:, 1].argsort().tolist() == [0, 1, 2]


def test_a_long_line_keeps_its_spikes_and_its_gap(tabgrid):
    values = np.zeros(1_000_000)
    values[[123_457, 900_001]], values[400_000:500_000] = [50, -50], np.nan
    pd.DataFrame({"v": values}).to_parquet("in.parquet", row_group_size=70_000)
    before, after = lines(drawn(tabgrid, "in.parquet --memory 8MB"))
    share = np.polynomial.Polynomial.fit([before[0, 0], after[-1, 0]], [0, 1], 1)
    places = [before[before[:, 1].argmin(), 0], before[-1, 0], after[0, 0], after[after[:, 1].argmax(), 0]]
    assert share(np.array(places)) == pytest.approx([0.1235, 0.4, 0.5, 0.9], abs=0.002)
    assert len(before) + len(after) < 10_000


def test_a_large_map_keeps_its_spike_leaves_gaps_blank_and_has_north_up(tabgrid):
    values = np.zeros((1500, 2000), "f4")
    values[150, 1500], values[750:, :1000] = 9, np.nan
    grid = xr.Dataset({"v": (("lat", "lon"), values)}, {"lat": np.linspace(80, -80, 1500), "lon": np.arange(2000)})
    grid.to_netcdf("in.nc", encoding={"v": {"chunksizes": (400, 300), "_FillValue": -999}})
    image = raster(drawn(tabgrid, "in.nc"))
    [spike] = np.argwhere((image[..., :3] == HIGHEST).all(-1))
    assert spike / image.shape[:2] == pytest.approx([0.1, 0.75], abs=0.005)
    assert (image[-1, 0, 3], image[0, 0, 3], (image[..., 3] == 0).mean()) == (0, 255, pytest.approx(0.25, abs=0.005))
    assert tabgrid("plot in.nc").split("└")[0].count("@") == 1


def test_a_map_follows_an_uneven_coordinate(tabgrid):
    xr.Dataset({"v": (("y", "x"), [[0, 0, 1], [0, 0, 1]])}, {"x": [0, 2, 10]}).to_netcdf("in.nc")
    assert (raster(drawn(tabgrid, "in.nc"))[..., :3] == HIGHEST).all(-1).mean() == pytest.approx(8 / 15, abs=0.005)


def test_a_histogram_counts_every_value(tabgrid):
    np.save("in.npy", np.repeat([1, 2, 3, 5], [1000, 4000, 2000, 1]))
    svg = drawn(tabgrid, "in.npy --kind histogram")
    heights = np.array([float(it.get("height")) for it in svg.iter(f"{SVG}rect") if it.get("fill") == "#2971cd"])
    assert heights / heights.max() == pytest.approx([0.25, 1, 0.5, 0], abs=0.01)


def test_a_png_has_its_size_its_line_and_its_text(tabgrid):
    np.save("in.npy", [2.0, 2.0])
    tabgrid("plot in.npy --out a.png --size 400x300")
    image = pixels(Path("a.png").read_bytes())
    assert image.shape == (300, 400, 3)
    assert (abs(image - BLUE).max(-1) < 70).any(0).sum() > 250
    assert (image[:40].max(-1) < 100).sum() > 30


@pytest.mark.parametrize("cut", ["--slice lat=1,lon=1", "--slice time=0", ""])
def test_the_terminal_gets_colour_only_when_it_asks(tabgrid, weather, cut):
    plain = tabgrid(f"plot weather.nc --vars temp {cut}")
    assert "\x1b" not in plain and "temp [K]" in plain
    assert max(map(len, plain.splitlines())) <= 80
    assert "\x1b[38;5;" in tabgrid(f"plot weather.nc --vars temp {cut}", env={"CLICOLOR_FORCE": "1"})


def test_text_from_the_file_stays_text(tabgrid):
    attributes = {"long_name": "</text><script>&", "units": "\x1b[2J\x07"}
    xr.Dataset({"v": ("x", [1.0, 2.0], attributes)}).to_netcdf("in.nc")
    assert "</text><script>&" in texts(drawn(tabgrid, "in.nc"))
    assert not {"\x1b", "\x07"} & set(tabgrid("plot in.nc"))


@pytest.mark.parametrize("values", [[7.0], [-1.7e308, 1.7e308, np.inf], [1e-320, 2e-320], [1e17, 1e17 + 16]])
@pytest.mark.parametrize("kind", ["line", "histogram"])
def test_extreme_ranges_are_drawn(tabgrid, values, kind):
    np.save("in.npy", values)
    drawn(tabgrid, f"in.npy --kind {kind}")
    assert "NaN" not in Path("chart.svg").read_text() + tabgrid(f"plot in.npy --kind {kind}")


def test_refusals_name_the_way_out(tabgrid, weather):
    pd.DataFrame({"name": ["a"], "gone": [np.nan]}).to_parquet("in.parquet")
    Path("mine.png").write_text("mine")
    assert "--vars`: temp, rain" in tabgrid.refuses("plot weather.nc")
    assert "--slice time=0" in tabgrid.refuses("plot weather.nc --vars temp --kind map")
    assert "string cannot be plotted" in tabgrid.refuses("plot in.parquet --vars name")
    assert "no values" in tabgrid.refuses("plot in.parquet --vars gone --out a.png")
    assert "`.png` or `.svg`" in tabgrid.refuses("plot weather.nc --vars temp --out a.jpg")
    assert "--overwrite" in tabgrid.refuses("plot weather.nc --vars temp --out mine.png")
    assert Path("mine.png").read_text() == "mine"
