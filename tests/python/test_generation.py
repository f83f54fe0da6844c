"""What configure.py writes, and how it takes specs as editors and authors leave them."""

import pytest

import indexsmith
from builds import SCALED_LOOKUP, Build, copy_checkout, run, write_spec


def configure_with(folder, spec, **how):
    write_spec(folder / "specs", spec)
    options = ("--no-cuda", "--specs", "specs", "--ops", "scaled_lookup", "--dtypes", "f32,i64")
    return Build(folder).configure(*options, **how)


def test_output_is_the_same_in_every_run_and_folder(tmp_path):
    checkout = copy_checkout(tmp_path / "checkout")
    here, there = Build(tmp_path / "here"), Build(tmp_path / "some/where else")
    options = ("--ops", "where,scaled_lookup", "--dtypes", "bf16,f32", "--specs")
    here.configure(*options, write_spec(tmp_path / "a").parent, env={"PYTHONHASHSEED": "1"})
    there.configure(*options, write_spec(tmp_path / "b").parent, env={"PYTHONHASHSEED": "2"}, root=checkout)
    assert "src/scaled_lookup/scaled_lookup.c" in here.generated()
    assert here.generated() == there.generated()

    times = here.write_times("generated/**/*.*")
    here.configure(*options, tmp_path / "a")
    assert here.write_times("generated/**/*.*") == times


def test_a_bom_and_crlf_change_nothing(tmp_path):
    configure_with(tmp_path / "plain", SCALED_LOOKUP)
    configure_with(tmp_path / "windows", "\ufeff" + SCALED_LOOKUP.replace("\n", "\r\n"))
    assert Build(tmp_path / "windows").generated() == Build(tmp_path / "plain").generated() != {}


def test_a_doc_stays_text(tmp_path):
    doc = 'Ends */ int x; /* {{ 1 / 0 }} {% if %} $HOME ${x} %s "é" ??/ \\'
    configure_with(tmp_path, SCALED_LOOKUP.replace("Look rows up, and scale them.", f"'{doc}'"))
    build = Build(tmp_path)
    assert "warning" not in build.ninja()
    assert indexsmith.Library(build.shared_library).ops["scaled_lookup"].doc == doc
    (tmp_path / "user.c").write_text("#include <indexsmith.h>\nfloat x;\nint main(void) { return 0; }\n")
    assert run(build.link("user.c", tmp_path / "user")) == ""


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("alpha * weight", "alpha * wieght", 9, "Did you mean 'weight'?"),
        ("bad_index: zero", "bad_idnex: zero", 10, "Did you mean 'bad_index'?"),
        ("[bf16, f32]", "[bf16, f32", 3, "error:"),
    ],
)
def test_a_bad_spec_is_explained_and_leaves_the_last_good_output(tmp_path, old, new, line, words):
    build = Build(tmp_path)
    configure_with(tmp_path, SCALED_LOOKUP)
    good = build.generated(), (tmp_path / "build.ninja").read_bytes()
    bad = SCALED_LOOKUP.replace(old, new)
    for printed in (configure_with(tmp_path, bad, status=1), build.ninja(status=1)):
        assert f"scaled-lookup-v1.yaml:{line}:" in printed
        assert words in printed
        assert "Traceback" not in printed
        assert (build.generated(), (tmp_path / "build.ninja").read_bytes()) == good

    write_spec(tmp_path / "specs")
    build.ninja("build.ninja")
    assert build.generated() == good[0]
