"""Matrices of numbers, as NumPy saves and loads them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("shape", [(7,), (3000, 20)])
@pytest.mark.parametrize("suffix", [".txt", ".txt.gz"])
def test_numpy_and_tabgrid_read_each_other(tabgrid, shape, suffix):
    values = np.random.default_rng(1).normal(size=shape)
    values[3], values[4] = np.nan, -np.inf
    np.savetxt(f"in{suffix}", values, header="noise")
    tabgrid(f"convert in{suffix} out.npy")
    assert_array_equal(np.load("out.npy"), values, strict=True)
    tabgrid(f"convert out.npy out{suffix}")
    tabgrid(f"append out.npy out{suffix}")
    assert_array_equal(np.loadtxt(f"out{suffix}"), np.concatenate([values, values]), strict=True)
