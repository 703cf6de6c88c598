//! Every format gives the same rows, and none loses one in silence.

use super::*;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use std::io::Write;

const ROWS: &str = include_str!("../../../fixtures/tables/rows.csv");

fn by_day(score: &str) -> Columns {
    Columns { cluster: Some("day".into()), ..scores(&[score]) }
}

#[track_caller]
fn assert_is_rows(input: &Input, columns: &Columns) {
    let table = read(input, columns).unwrap();
    assert_eq!(values(&table, 0), [Some(0.95), Some(0.5), None, Some(0.123), Some(1.0), Some(0.0)]);
    assert_eq!(table.truth, [Some(true), Some(false), Some(true), None, Some(true), Some(false)]);
    assert_eq!(table.ids, Some(["1", "2", "3", "4", "5", "6"].map(id_hash).into()));
    let names = names(&["2026-03-01", "2026-03-02", "2026-03-03"]);
    assert_eq!(table.cluster, Some(Key { names, of_row: vec![0, 0, 1, 1, 2, 2] }));
}

/// Each row as a JSON object, with this text around its score, which Python wrote as NaN if it is blank.
fn objects(before: &str, after: &str) -> Vec<String> {
    let object = |line: &str| {
        let cells: Vec<_> = line.split(',').map(|cell| if cell.is_empty() { "NaN" } else { cell }).collect();
        let [id, score, correct, day] = cells[..] else { unreachable!() };
        format!(
            r#"{{"id": {id}, "loss": -Infinity, "note": "NaN \" NaN", {before}{score}{after}, "correct": {correct}, "day": "{day}"}}"#
        )
    };
    ROWS.lines().skip(1).map(object).collect()
}

#[test]
fn text_gives_the_same_rows_however_it_is_laid_out() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(ROWS.as_bytes()).unwrap();
    assert_is_rows(&input(packed.finish().unwrap()), &by_day("score"));
    let flat = objects(r#""score": "#, "");
    let header_again = ROWS.replace("\n4,", "\nid,score,correct,day\n4,");
    let quoted: String = ROWS.lines().map(|line| format!("\"{}\"\r\n", line.replace(',', "\";\""))).collect();
    for text in [
        ROWS.replace('\n', "\r"),
        header_again,
        quoted,
        flat.join("\n"),
        format!("[\n{}\n]", flat.join(",\n")),
    ] {
        assert_is_rows(&input(text), &by_day("score"));
    }
}

#[test]
fn rows_and_columns_may_be_paths_and_a_literal_name_wins() {
    let nested = objects(r#""by": [{"name": "x", "value": 0.7}, {"name": "a, [b]", "value": "#, "}]");
    let document = input(format!(r#"{{"run": {{"cases": [{}]}}}}"#, nested.join(",")));
    let column = by_day("by[?@.name=='a, [b]'].value");
    for rows in ["run.cases", "$.run.cases[*]", "$..cases[?@.id>0]"] {
        assert_is_rows(&document.clone().with_rows(Some(rows.into())), &column);
    }
    assert_refused(&document, &column, &["--rows \"run.cases\""]);
    let rows = document.clone().with_rows(Some("run.cases".into()));
    assert_is_rows(&rows, &by_day("$..by[1].value"));
    assert_refused(&rows, &by_day("by[*].value"), &["row 1", "2 values"]);
    assert_refused(&rows, &by_day("by[1].valeu"), &["unknown column", "by[?@.name=='x'].value"]);
    let listed = no_score_error(&document).to_string();
    assert!(listed.contains("`by[?@.name=='a, [b]'].value`") && !listed.contains("`day`"), "{listed}");

    let mixed =
        format!("{{\"spec\": 1}}\n{}", objects(r#""a": {"b": 0.7}, "a.b": "#, "").join("\n{\"id\": 1}\n"));
    for rows in ["$[?@.day]", "$[1::2]"] {
        assert_is_rows(&input(&mixed).with_rows(Some(rows.into())), &by_day("a.b"));
    }
    assert_refused(&input(ROWS).with_rows(Some("x".into())), &by_day("score"), &["--rows", "CSV"]);
}

#[test]
fn a_key_that_changes_case_partway_is_still_that_column() {
    let lines = objects(r#""judge": {"score": "#, "}");
    let changed = lines[3..]
        .join("\n")
        .replace("judge", "Judge")
        .replace("score", "SCORE")
        .replace("correct", "Correct");
    assert_is_rows(&input(format!("{}\n{changed}", lines[..3].join("\n"))), &by_day("judge.score"));
    assert_refused(
        &input("{\"s\":1,\"correct\":1}\n{\"s\":1,\"correct\":1,\"correct\":0}"),
        &scores(&["s"]),
        &["line 2", "twice"],
    );
}

#[test]
fn a_folder_is_all_its_parts_and_its_partitions_are_columns() {
    let folder = tempfile::tempdir().unwrap();
    let lines: Vec<_> = ROWS.lines().skip(1).map(|line| line.rsplit_once(',').unwrap()).collect();
    for pair in lines.chunks(2) {
        let part = folder.path().join(format!("day={}", pair[0].1));
        std::fs::create_dir(&part).unwrap();
        std::fs::write(part.join("part-0"), format!("id,score,correct\n{}\n{}", pair[0].0, pair[1].0))
            .unwrap();
    }
    std::fs::write(folder.path().join("_SUCCESS"), "").unwrap();
    assert_is_rows(&Input::path(&folder), &by_day("score"));
    assert_eq!(Input::path(&folder).files().len(), 3);
    assert_refused(&Input::paths([&folder, &folder]), &by_day("score"), &["count twice"]);
    let lacking = Input::joined([input(ROWS), input("{\"id\":7,\"correct\":1}")]);
    assert_refused(&lacking, &scores(&["score"]), &["unknown column `score`"]);
}

#[test]
fn stray_quotes_never_swallow_rows() {
    for (row, closing, expected) in [
        ("\"Once\t0.9\t1", "24\"\t0.5\t0", "to line 5"),
        ("\"Once\t0.9\t1", "a 24\" screen\t0.5\t0", "to line 5"),
        ("\"Once\t0.9\t1", "no end\t0.5\t0", "never closes"),
    ] {
        let text = format!("text\ts\tcorrect\nfine\t0.1\t1\n{row}\nlost\t0.2\t0\n{closing}\nlast\t0.3\t1\n");
        assert_refused(&input(text), &scores(&["s"]), &["line 3", expected]);
    }
    assert_refused(&input("s,correct,text\n0.9,1,\"a\n0.1,0,b\"\n"), &scores(&["s"]), &["line 2", "quote"]);
    assert_refused(&input("a,b,s,correct,c\n\"x,y\",0.9,1,0\n"), &scores(&["s"]), &["line 2", "4 cells"]);
    let honest = "text,s,correct\n\"a, b, c\nd\",0.9,1\n\"Yes,\" she said,0.8,0\n24\" wide,0.7,1\n";
    assert_eq!(values(&read(&input(honest), &scores(&["s"])).unwrap(), 0), [0.9, 0.8, 0.7].map(Some));
}

#[test]
fn whatever_the_csv_crate_writes_is_read_back_across_blocks() {
    let mut draws = ChaCha8Rng::seed_from_u64(1);
    let mut text = || {
        let length = draws.next_u32() % 300;
        (0..length)
            .map(|_| ["a", "é", " ", ",", "\"", "\n", "words", "\r\n"][draws.next_u32() as usize % 8])
            .collect::<String>()
    };
    let rows: Vec<_> = (0..2500).map(|row| [text(), row.to_string(), text()]).collect();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["a", "n", "b"]).unwrap();
    rows.iter().for_each(|row| writer.write_record(row).unwrap());
    let (mut found, mut batches, mut line) = (Vec::new(), 0, 2);
    let keep = |batch: Batch| {
        batches += 1;
        for row in 0..batch.len() {
            let cells = [0, 1, 2].map(|column| batch.text(column, row).unwrap_or_default().into_owned());
            assert_eq!(batch.place(row), Place::Line(line));
            line += 1 + cells.concat().matches('\n').count() as u64;
            found.push(cells);
        }
        Ok(())
    };
    let wanted = ["a", "n", "b"].map(Wanted::required);
    scan(&input(writer.into_inner().unwrap()), &wanted, &Watch::default(), Ok, keep).unwrap();
    assert!(found == rows && batches > 2);
}

#[test]
fn a_scan_past_faults_names_each_bad_row_and_goes_on() {
    for text in ["a,b\n1,2\n1,2,3\n5,6", "{\"a\":1}\n{\"a\":1,\n{\"a\":5}"] {
        let mut seen = Vec::new();
        let keep = |batch: Batch| {
            seen.extend(
                (0..batch.len())
                    .map(|row| (batch.text(0, row).map(String::from), batch.fault(row).is_some())),
            );
            Ok(())
        };
        scan_past_faults(&input(text), &[Wanted::required("a")], &Watch::default(), Ok, keep).unwrap();
        assert_eq!(seen, [(Some("1".into()), false), (None, true), (Some("5".into()), false)]);
    }
}

#[cfg(feature = "tables")]
mod binary {
    use super::*;

    const PARQUET: &[u8] = include_bytes!("../../../fixtures/tables/types.parquet");
    const WORKBOOK: &[u8] = include_bytes!("../../../fixtures/tables/rows.xlsx");

    fn typed(score: &str, label: &str, cluster: &str) -> Columns {
        Columns { truth: labelled_by(&[label], None), cluster: Some(cluster.into()), ..scores(&[score]) }
    }

    #[test]
    fn parquet_of_every_ordinary_type_gives_the_same_rows() {
        let labels = ["i8", "i16", "u8", "u64", "bool"].into_iter().cycle();
        let scores =
            ["f64", "f32", "f16", "decimal", "text", "nested.judges[0].value", "map[?@.key=='a'].value"];
        for (score, label) in scores.into_iter().zip(labels) {
            assert_is_rows(&input(PARQUET), &typed(score, label, "day"));
        }
        assert_is_rows(&input(PARQUET), &typed("f64", "i8", "category"));
        for (column, first) in
            [("noon", "2026-03-01T12:00:00Z"), ("key", "00000000-0000-0000-0000-000000000001")]
        {
            assert_eq!(
                read(&input(PARQUET), &typed("f64", "i8", column)).unwrap().cluster.unwrap().name(0),
                first
            );
        }
    }

    #[test]
    fn a_workbook_is_read_from_the_one_sheet_that_has_the_columns() {
        assert_is_rows(&input(WORKBOOK), &by_day("score"));
        assert_is_rows(&input(WORKBOOK).with_rows(Some("copy".into())), &by_day("other"));
        assert_refused(&input(WORKBOOK), &scores(&["id"]), &["`March`, `Copy`", "--rows"]);
        assert_refused(&input(WORKBOOK).with_rows(Some("March".into())), &scores(&["id"]), &["row 5", "`2`"]);
    }

    #[test]
    fn a_frame_is_a_table() {
        let frame = polars::df!("s" => [0.25, f64::NAN], "correct" => [true, false]).unwrap();
        let table = read(&Input::frame("frame", &frame), &scores(&["s"])).unwrap();
        assert_eq!((values(&table, 0), table.truth), (vec![Some(0.25), None], vec![Some(true), Some(false)]));
    }

    #[test]
    fn a_damaged_file_is_an_error_and_no_panic() {
        let mut draws = ChaCha8Rng::seed_from_u64(2);
        for (file, columns, rounds) in
            [(PARQUET, typed("decimal", "i8", "category"), 300), (WORKBOOK, by_day("score"), 30)]
        {
            let is_refused = |_: &u32| {
                let mut bytes = file.to_vec();
                for _ in 0..3 {
                    bytes[4 + draws.next_u32() as usize % (file.len() - 4)] = draws.next_u32() as u8;
                }
                read(&input(bytes), &columns).is_err()
            };
            assert!((0..rounds).filter(is_refused).count() > 0);
            assert_refused(&input(&file[..file.len() / 2]), &columns, &["damaged"]);
        }
    }
}
