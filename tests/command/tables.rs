//! Tables as a user gives them to the command. src/table/tests has each format and each refusal.

use crate::support::*;
use serde_json::{Value, json};
use std::io::Write;
use std::process::Stdio;

fn results(desk: &Desk, arguments: &str) -> Value {
    desk.json(0, &format!("calibrate {arguments}"))["results"].clone()
}

/// The fixture's ids, first judge's scores and labels.
fn rows(desk: &Desk) -> Vec<[String; 3]> {
    let text = desk.read("fixtures/scores.csv");
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let columns =
        ["id", "judge_a", "correct"].map(|name| header.iter().position(|known| known == name).unwrap());
    reader.records().map(Result::unwrap).map(|row| columns.map(|column| row[column].to_owned())).collect()
}

#[test]
fn a_nested_log_with_labels_from_another_file_gives_the_flat_tables_result() {
    let desk = Desk::new();
    let rows = rows(&desk);
    let case = |[id, score, _]: &[String; 3]| json!({"name": id, "metrics": [{"name": "Fit, [v2]", "score": score}]});
    desk.write("log.json", json!({"run": {"cases": rows.iter().map(case).collect::<Vec<_>>()}}).to_string());
    let grade = |[id, _, label]: &[String; 3]| format!("{id};{}\n", if label == "1" { 5 } else { 2 });
    desk.write("grades.csv", format!("case;stars\n{}", rows.iter().rev().map(grade).collect::<String>()));

    let listed = desk.expect(2, "calibrate log.json --labels grades.csv").err;
    let score = "metrics[?@.name=='Fit, [v2]'].score";
    assert_says(&listed, &["--rows \"run.cases\"", score]);
    let labels = "--id name --labels grades.csv --labels-id case --label stars --right '>=4'";
    let nested = results(&desk, &format!("log.json --rows run.cases --score \"{score}\" {labels}"));
    let flat = results(&desk, "fixtures/scores.csv --score judge_a");
    for field in ["threshold", "rows", "approved", "wrong_approved"] {
        assert_eq!(nested[0][field], flat[0][field], "{field}");
    }
}

#[test]
fn several_files_and_a_pipe_give_the_result_of_one_file() {
    let desk = Desk::new();
    let text = desk.read("fixtures/scores.csv");
    let lines: Vec<_> = text.lines().collect();
    desk.write("parts/a.csv", lines[..1000].join("\n"));
    desk.write("parts/b.csv", [&lines[..1], &lines[1000..]].concat().join("\n"));
    let whole = results(&desk, "fixtures/scores.csv --score judge_a");
    assert_eq!(results(&desk, "parts --score judge_a"), whole);
    assert_eq!(results(&desk, "parts/b.csv parts/a.csv --score judge_a"), whole);
    let overlapping = desk.expect(2, "calibrate fixtures/scores.csv parts/a.csv --score judge_a").err;
    assert_says(&overlapping, &["parts/a.csv: line 2", "line 2 of fixtures/scores.csv"]);

    let mut command = desk.command("calibrate - --score judge_a --json");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let piped: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(piped["results"], whole);
}

#[test]
fn our_parquet_has_only_types_that_older_readers_know() {
    let desk = Desk::new();
    desk.expect(0, "run --decisions 100 --parquet run.parquet");
    let mut file = std::fs::File::open(desk.path("run.parquet")).unwrap();
    let metadata = polars_parquet::read::read_metadata(&mut file).unwrap();
    let stated = metadata.key_value_metadata().iter().flatten().find(|pair| pair.key == "ARROW:schema");
    assert_eq!((metadata.num_rows, stated.map(|pair| &pair.key)), (100, None));
}
