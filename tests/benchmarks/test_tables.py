from sarlearn.benchmarks.markup import Table, as_latex, as_markdown
from sarlearn.benchmarks.results import Row, write_results
from sarlearn.benchmarks.tables import summarise


def row(seed, **fields):
    usual = {
        "protocol": "sample-1", "task": "scenario-1", "variant": "gradual", "method": "gradual", "network": "aconvnet",
        "comparable": True, "settings": {}, "changes": {}, "count_differences": "", "version": "0", "data": "d",
        "configuration": "c", "kind": "transductive",
    }  # fmt: skip
    return Row(seed=seed, **usual | fields)


def test_the_summary_of_a_case_worked_out_on_paper():
    rows = [row(seed, accuracy=share, training_seconds=seed) for seed, share in enumerate([0.8, 0.9, 1.0])]
    table = next(summarise([*rows, row(3, error="no room")]))
    assert dict(zip(table.header, table.rows[0], strict=True)) == {
        "Task": "scenario-1", "Variant": "gradual", "Runs": "3 (1 failed)", "Min": "80.00", "Max": "100.00",
        "Mean": "90.00", "Deviation": "10.00", "Seconds": "1.0", "Kind": "transductive",
        "Published": "96.46 ± 1.14 [1]",
    }  # fmt: skip
    assert "[1] Remote Sensing 15(3), 708, table 9." in table.notes


def test_runs_with_other_settings_are_not_averaged_in():
    table = next(summarise([row(0, accuracy=0.5), row(0, accuracy=0.7, changes={"steps": 5}, configuration="other")]))
    columns = [table.header.index(name) for name in ("Changed settings", "Mean")]
    assert [[line[at] for at in columns] for line in table.rows] == [["", "50.00"], ["steps=5", "70.00"]]


def test_the_open_set_table_has_a_column_a_share():
    cells = [("share-0.5", "sca", 0.5), ("share-0.9", "sca", 0.6), ("share-0.9", "graph", 0.7)]
    rows = [row(0, protocol="mstar-open-set", task=task, variant=name, accuracy=share) for task, name, share in cells]
    grid = list(summarise(rows))[1]
    assert [grid.header, *grid.rows] == [
        ["Variant", "share-0.5", "share-0.9"], ["sca", "50.00", "60.00"], ["graph", "", "70.00"]
    ]  # fmt: skip


def test_text_stays_text(tmp_path, results):
    table = Table("a_b", ["x"], [["[1]|<b>\n50% \\input{f}"]])
    assert r"| \[1\]\|\<b\> 50% \\input{f} |" in as_markdown(table)
    assert r"{[}1{]}\textbar{}\textless{}b\textgreater{} 50\% \textbackslash{}input\{f\} \\" in as_latex(table)
    assert r"\caption{a\_b}" in as_latex(table)
    write_results(tmp_path, [row(0, error="=1+1")])
    assert results(tmp_path / "results.csv")[0]["error"] == "'=1+1"
