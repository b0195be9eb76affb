import json

import numpy as np
import pytest
import rasterio

from sarlearn import SarlearnError
from sarlearn.scenes.annotations import read_annotations

DEGREES = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.001, 0, 4, 0, -0.001, 52)}
RING = [[4.09, 51.944], [4.11, 51.944], [4.11, 51.936], [4.09, 51.936], [4.09, 51.944]]


def geojson(geometry, properties=None, **members):
    feature = {"type": "Feature", "geometry": geometry, "properties": properties}
    return json.dumps({"type": "FeatureCollection", "features": [feature], **members})


def coco(box=(90, 56, 20, 8), name="a.tif", width=300):
    images = [{"id": 7, "file_name": name, "width": width, "height": 200}]
    marks = [{"id": 1, "image_id": 7, "category_id": 2, "bbox": box}]
    return json.dumps({"images": images, "annotations": marks, "categories": [{"id": 2, "name": "tanker"}]})


@pytest.fixture
def read(write_scene, tmp_path):
    """Reads files as annotations of `a.tif`, which has a place, and `b.tif`, which lies elsewhere."""
    scenes = [str(write_scene("scenes/a.tif", **DEGREES)), str(write_scene("scenes/b.tif"))]

    def call(files, notes=None):
        (folder := tmp_path / "marks").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        found = read_annotations(folder, scenes, (notes if notes is not None else []).append)
        return {path[-5]: targets for path, targets in found.items()}

    return call


EDGES = "<xmin>90</xmin><ymin>56</ymin><xmax>110</xmax><ymax>64</ymax>"
FORMS = {
    "coco": {"all.json": coco(name="images\\A.png")},
    "voc": {"a.xml": f"<annotation><object><name>tanker</name><bndbox>{EDGES}</bndbox></object></annotation>"},
    "yolo": {"a.txt": "1 0.3333333 0.3 0.0666667 0.04\n", "classes.txt": "tug\ntanker\n"},
    "yolo with yaml": {"a.txt": "0 0.3 0.28 0.3666667 0.28 0.3666667 0.32\n", "data.yaml": "names: {0: tanker}"},
    "geojson": {"a.geojson": geojson({"type": "Polygon", "coordinates": [RING]}, {"Class": "tanker"})},
    "corners": {"a.csv": "Image;Class;X min;Y min;X max;Y max\na.tif;tanker;90;56;110,0;64\n"},
    "sizes": {"a.csv": "scene,label,x,y,width,height\na,tanker,90,56,20,8\n"},
    "centres": {"a.tsv": "scene\tlabel\tcx\tcy\tw\th\na\ttanker\t100\t60\t20\t8\n"},
    "degrees": {"a.csv": "label,west,south,east,north\ntanker,4.09,51.936,4.11,51.944\n"},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_box(read, form):
    (name, targets), *others = read(FORMS[form]).items()
    assert (name, targets.labels, others) == ("a", ["tanker"], [])
    np.testing.assert_allclose(targets.boxes, [[90, 56, 110, 64]], atol=1e-3)


def test_ais_positions_go_to_the_scene_that_holds_them(read):
    rows, notes = "MMSI,LAT,LON,VesselType,Length,Width\n1,51.94,4.1,Cargo,90,9\n2,-30,100,Tug,9,3\n3,51.9,4.2,,,\n", []
    targets = read({"ais.csv": rows}, notes)["a"]
    assert targets.labels == ["Cargo", None]
    np.testing.assert_allclose(targets.boxes, [[100, 60, 100, 60], [200, 100, 200, 100]], atol=1e-6)
    assert "1 of the 3 places" in notes[0]


def test_geojson_in_a_named_system_and_scenes_that_are_listed_with_no_target(read):
    system = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32631"}}
    point = geojson({"type": "Point", "coordinates": [501_000, 5_799_400]}, crs=system)
    found = read({"b.geojson": point, "a.txt": ""})
    assert (found["a"].labels, found["b"].labels) == ([], ["target"])
    np.testing.assert_allclose(found["b"].boxes, [[100, 60, 100, 60]], atol=1e-3)


POINT = {"type": "Point", "coordinates": [501_000, 5_799_400]}
FAULTS = {
    "annotation 1 of .* lies outside .*a.tif": {"a.json": coco(box=(400, 56, 20, 8))},
    "c.tif, which .* is missing": {"a.json": coco(name="c.tif")},
    "takes it to be 600 x 200": {"a.json": coco(width=600)},
    "a.json are damaged": {"a.json": coco()[:-9]},
    "damaged: 'bbox' is missing": {"a.json": coco().replace("bbox", "box")},
    "a.xml are damaged": {"a.xml": "<annotation>"},
    "line 1 is not a class and four numbers": {"a.txt": "0 0.5 0.5"},
    "unknown coordinate system, EPSG:999999": {
        "a.geojson": geojson(POINT, crs={"properties": {"name": "EPSG:999999"}})
    },
    "their system is unknown": {"a.geojson": geojson(POINT)},
    "order of longitude and latitude": {"a.csv": "lon,lat\n51.94,4.1\n"},
    "The y on line 2 .* cannot be 'top'": {"a.csv": "scene,x,y\na,3,top\n"},
    "No scene is named in line 2": {"a.csv": "x,y\n3,4\n"},
    "under a pixel wide": {"a.csv": "scene,xmin,ymin,xmax,ymax\na,0.1,0.1,0.2,0.2\n"},
    "lacks a column": {"a.csv": "scene,xmin,ymin,xmax\na,1,2,3\n"},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(read, message):
    with pytest.raises(SarlearnError, match=message):
        read(FAULTS[message])


@pytest.mark.real_data
def test_real_voc_files_beside_their_scenes(real_data):
    folder = real_data / "formats" / "voc"
    scenes = sorted(map(str, folder.glob("*.jpg")))
    found = read_annotations(folder, scenes, print)
    assert list(found) == scenes
    assert found[str(folder / "Gao_ship_hh_02017010717010109.jpg")].boxes[0].tolist() == [39, 102, 53, 126]
