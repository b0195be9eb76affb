"""The form in which a chip was saved does not change what a model says of it."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import tifffile

import sarlearn


def test_one_chip_in_every_lossless_form_and_at_any_gain(tmp_path, write, run, pool):
    chip = pool.images[0]
    phase = np.exp(2j * np.pi * np.random.default_rng(0).random(chip.shape))
    write.picture(tmp_path / "grey.png", chip)
    write.picture(tmp_path / "rgba.png", np.dstack([chip] * 3 + [chip | 1]))
    write.picture(tmp_path / "deep.png", chip.astype(np.uint16) * 200)
    write.picture(tmp_path / "grey.bmp", chip)
    write.phoenix(tmp_path / "raw.015", chip / 300)
    write.mat73(tmp_path / "new.mat", image=chip * 3.0)
    scipy.io.savemat(tmp_path / "old.mat", {"complex_img": chip * phase / 77})
    tifffile.imwrite(tmp_path / "faint.tif", chip * np.float32(1e-9), compression="zlib")
    np.save(tmp_path / "loud.npy", chip * 1e9)
    np.savez(tmp_path / "complex.npz", (chip * phase).astype(np.complex64))
    predictions = sarlearn.load(run).predict(tmp_path)
    assert len(predictions) == 10
    assert np.ptp(predictions.probabilities, axis=0).max() < 1e-3
    assert np.ptp(predictions.unknown_score) < 0.05  # The rounding of a complex pixel can split a tie in rank.


def test_pictures_are_read_without_the_heavy_libraries(folders):
    script = (
        "import sys, sarlearn; sarlearn.read_chips(sys.argv[1]);"
        "print(*{'torch', 'scipy', 'h5py', 'tifffile', 'sarkit', 'rasterio', 'imagecodecs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folders / "pool"], text=True).strip() == ""


@pytest.mark.real_data
def test_a_model_trained_on_jpeg_copies_works_on_the_raw_files(real_data):
    copies = sarlearn.read_chips(real_data / "mstar" / "17_DEG", classes="BMP2,BTR70,T72")
    model = sarlearn.train(labeled=copies, network="none", quiet=True)
    raw = sarlearn.ChipFiles(real_data / "formats" / "phoenix", serial="9563,c71,132")
    evaluation = sarlearn.evaluate(model, raw)
    assert evaluation.known_chips == 10
    assert evaluation.accuracy >= 0.9
