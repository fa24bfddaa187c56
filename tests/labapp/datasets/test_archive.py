import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from labapp.base.artifacts import store
from labapp.datasets.answers import open_cases, save_answers
from labapp.datasets.models import Version, find_version
from labapp.datasets.reading import Reading, read_table, table_cases
from labapp.datasets.splits import Ratios
from labapp.datasets.versions import Source, add_version, read_version
from methods.core.errors import AssayError
from methods.core.images import image_name, image_urls
from tests.support.images import png
from tests.support.project import assay
from tests.support.world import spelled

pytestmark = pytest.mark.shared_database

RED, BLUE = png(255, 0, 0), png(0, 0, 255)
IMAGES = {f"images/{n}.png": png(n, 0, 0) for n in range(6)}
TABLE = "image,expected,note\n" + "".join(f"./{path},{path[7]},x\n" for path in IMAGES)
HALVES = Ratios(train=0.5, heldout=0.5)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return file.getvalue()


def shown(data):
    cases = table_cases(read_table("a.zip", data, Reading(), ()), Reading().columns)
    return [(*image_urls(case.messages), case.expected) for case in cases]


def images_of(version):
    stored = read_version(version, ())
    cases = [case for split in stored.splits.values() for case in split]
    return {case.expected: stored.files[image_urls(case.messages)[0]] for case in cases}


@pytest.mark.parametrize(
    ("files", "answers"),
    [
        ({"a/b/1.png": BLUE, "a/r/1.png": RED, "__MACOSX/a/._1.png": "x"}, "br"),
        ({"1.png": BLUE, "2.PNG": RED, "LICENSE.txt": "x"}, ["", ""]),
        ({"test/1.png": BLUE, "train/1.png": RED}, ["", ""]),
        ({"t/m.csv": "file_name,label\né.png,b\n..\\2.png,r", "t/é.png": BLUE, "2.png": RED}, "br"),
    ],
)
def test_a_zip_gives_each_image_its_answer(files, answers):
    assert shown(zipped(files)) == list(zip(map(image_name, (BLUE, RED)), answers, strict=True))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"image,expected", "not a readable zip"),
        (zipped({"notes.md": "x"}), "holds no table, and no PNG"),
        (zipped({"a.csv": "x", "b.csv": "x"}), "several tables: a.csv"),
        (zipped({"a.csv": "image\ngone.png", "1.png": RED}), "row 2: there is no image 'gone.png'"),
        (zipped({"1.png": "<svg>"}), "1.png is not a PNG"),
        (zipped({"1.png": RED}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"1.png": bytes(65 * 2**20)}), "unpacks to more than the limit"),
    ],
    ids=range(7),
)
def test_a_zip_that_cannot_be_used_says_why(data, cause):
    with pytest.raises(AssayError, match=cause):
        shown(data)


def test_a_zip_is_uploaded_and_keeps_its_images_when_an_answer_is_corrected(client, account):
    client.force_login(ada := account("runner"))
    file = SimpleUploadedFile("reds.zip", zipped({"q.csv": TABLE, **IMAGES}))
    address = client.post("/datasets/", {"file": file}).url
    guessed = {field.name: field.initial for field in client.get(address).context["form"]}
    client.post(address, guessed)
    first = find_version("reds")
    assert images_of(first) == {path[7]: data for path, data in IMAGES.items()}
    opened = open_cases(ada, first, "train")[0].case
    second = save_answers(ada, first, {opened.id: "dark"})
    assert images_of(second)["dark"] == images_of(first)[opened.expected]


def test_a_table_is_saved_with_the_images_beside_it(db):
    source = Source("q.csv", TABLE.encode(), Reading(), lambda path: IMAGES[path[2:]])
    version = add_version("reds", source, HALVES, None)
    assert images_of(version) == {path[7]: data for path, data in IMAGES.items()}
    assert "'note'" in read_version(version, ()).warnings[0]
    assert add_version("reds", source, HALVES, None) == version


def test_a_total_is_no_case_unless_a_stored_version_has_it(db):
    text = "input,expected\n" + "".join(f"{spelled(n)},1\n" for n in range(4))
    version = add_version(
        "sums", Source("a.csv", f"{text}Total,4".encode(), Reading()), HALVES, None
    )
    assert sum(map(len, read_version(version, ()).splits.values())) == 4
    assert "Row 6 of a.csv is left out" in version.notes[0]
    earlier = Version(
        filename="a.csv",
        file_sha256=store.put(f"{text}Total,4".encode()),
        reading=version.reading,
        members_sha256=store.put_json({"train": [], "validation": [], "heldout": ["5"]}),
    )
    assert read_version(earlier, ()).splits["heldout"][0].input == "Total"


def test_the_api_takes_a_zip_of_labelled_folders(account):
    (client := APIClient()).force_authenticate(account("runner"))
    file = SimpleUploadedFile("hues.zip", zipped({"red/1.png": RED, "blue/1.png": BLUE}))
    upload = client.post("/api/v1/uploads/", {"file": file}).json()["id"]
    client.post(f"/api/v1/uploads/{upload}/split/", {"split": {"heldout": 1}}, format="json")
    assert images_of(find_version("hues")) == {"red": RED, "blue": BLUE}


def test_the_command_reads_a_folder(tmp_path):
    for path, data in {"q.csv": TABLE.encode(), ".cache/old.csv": b"x", **IMAGES}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(data)
    assert assay("dataset", "inspect", tmp_path).stdout.startswith("6 cases")
