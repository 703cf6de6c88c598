//! Scores, truth and ids, and the tables that must be refused.

use super::*;

#[test]
fn each_judge_has_a_scale_of_its_own() {
    let text = input("a;b;c;correct\n4,5;-12.5;95.1%;1\n1;1e3;true;0\n");
    let scales = ["1..5", "any", "0..1"].map(|scale| scale.parse().unwrap()).to_vec();
    let table = read(&text, &Columns { scales, ..scores(&["a", "b", "c"]) }).unwrap();
    assert_eq!(table.scores, [[4.5, 1.0], [-12.5, 1000.0], [0.951, 1.0]]);
    assert_eq!([table.score(0, 0), table.score(1, 0)], ["0.875".parse().ok(), None]);
    assert_refused(&text, &scores(&["a"]), &["line 2", "column `a`", "--scale"]);
    let any = Columns { scales: vec![Scale::Any], ..scores(&["s"]) };
    assert_refused(&input("s;correct\n1,234;1"), &any, &["thousands"]);
    assert_refused(&input("s,correct\ninf,1"), &any, &["finite"]);
}

#[test]
fn the_truth_column_is_never_a_guess_between_two() {
    let late = format!("{}{{\"s\":1,\"is_correct\":0}}", "{\"s\":1,\"correct\":1}\n".repeat(40_000));
    for text in ["s,label,is_correct\n1,0,1", "s,correct,correct\n1,0,1", "s,correct,Correct\n1,0,1", &late] {
        assert_refused(&input(text), &scores(&["s"]), &["more than one column"]);
    }
    assert_refused(&input("s,pred,label\n1,0,1"), &scores(&["s"]), &["true class", "--label"]);
    assert_refused(&input("s,ok\n1,1"), &scores(&["s"]), &["`ok`", "--label"]);
    let named = Columns { truth: labelled_by(&["IS_CORRECT"], None), ..scores(&["s"]) };
    let table = read(&input("s,label,is_correct\n1,0,1"), &named).unwrap();
    assert_eq!((table.truth[0], table.used.label_column()), (Some(true), Some("is_correct".into())));
}

#[test]
fn right_says_what_counts_and_raters_vote() {
    let text = input("s,grade,a,b,c\n1,C,5,4,1\n1,i,4,1,\n1,,,,\n1,c,,4.0,\n");
    let table = |raters, right| {
        read(&text, &Columns { truth: labelled_by(raters, Some(right)), ..scores(&["s"]) }).unwrap()
    };
    let expected = [Some(true), Some(false), None, Some(true)];
    assert_eq!(table(&["grade"], "C").truth, expected);
    assert_eq!(table(&["b"], "4").truth, expected);
    assert_eq!(table(&["b"], ">1").truth, expected);
    let voted = table(&["a", "b", "c"], ">=4");
    assert_eq!(voted.truth, expected);
    assert!(voted.notes[0].contains("no id column"));
    assert!(voted.notes[1].contains("evenly split on 1"));
    assert!(table(&["grade"], "X").notes[1].starts_with("No labelled row"));
    assert!(["", "!=1", ">x", "A,,B"].iter().all(|text| text.parse::<Right>().is_err()));
}

#[test]
fn ids_repeat_only_within_a_cluster() {
    let text = input("ID,epoch,s,correct\n7,1,1,1\n8,1,1,1\n7.0,2,1,0\n");
    assert_refused(&text, &scores(&["s"]), &["line 4", "id `7`", "line 2", "--cluster ID"]);
    let clustered = |cluster: &str| Columns { cluster: Some(cluster.into()), ..scores(&["s"]) };
    assert_eq!(read(&text, &clustered("id")).unwrap().cluster.unwrap().of_row, [0, 1, 0]);
    assert_refused(&text, &clustered("epoch"), &["another cluster"]);
    let by = |columns, need| {
        read(&text, &Columns { id: Id { columns: names(columns), need }, ..scores(&["s"]) }).unwrap()
    };
    assert_eq!(by(&["id", "epoch"], Need::Required).ids, Some(["7/1", "8/1", "7/2"].map(id_hash).into()));
    assert_eq!(by(&[], Need::Ignored).ids, None);
    assert_refused(&input("id,s,correct\n,1,1\nq,1,1\nq,1,1"), &scores(&["s"]), &["id `q`"]);
}

#[test]
fn a_table_with_no_ids_may_not_be_copies_of_itself() {
    let rows = |step: f64| (1..=40).map(|row| format!("{},1\n", f64::from(row) * step)).collect::<String>();
    let table = |rows: String| input(format!("s,correct\n{rows}"));
    assert_refused(&table(rows(0.0123).repeat(3)), &scores(&["s"]), &["3 times over", "--no-id"]);
    assert_eq!(read(&table(rows(0.01).repeat(3)), &scores(&["s"])).unwrap().len(), 120);
    assert_eq!(read(&table(rows(0.0123).repeat(2) + "0.98765,1"), &scores(&["s"])).unwrap().len(), 81);
}

#[test]
fn rows_are_not_lost_above_a_header_or_in_a_part_whose_truth_has_another_name() {
    let joined = input("s,correct\n0.9,0\n0.8,0\nid,s,correct\n1,0.9,1\n");
    assert_refused(&joined, &scores(&["s"]), &["line 2", "above the header"]);
    let parts = Input::joined([input("s,correct\n0.9,1"), Input::bytes("second", "s,is_right\n0.9,0")]);
    assert_refused(&parts, &scores(&["s"]), &["second", "`correct`"]);
}

#[test]
fn a_blank_cluster_is_refused_in_any_spelling() {
    let columns = Columns { cluster: Some("c".into()), ..scores(&["s"]) };
    for blank in ["", " ", "NA", "n/a", "NULL", "None", "nan", "<NA>", "NaT", "-", "\\N"] {
        assert_refused(
            &input(format!("s,c,correct\n1,a,1\n1,{blank},1")),
            &columns,
            &["line 3", "blank cluster"],
        );
    }
    let lacking = "{\"s\":1,\"c\":\"a\",\"correct\":1}\n{\"s\":1,\"correct\":1}";
    assert_refused(&input(lacking), &columns, &["line 2", "blank cluster"]);
    let cased = read(&input("s,c,correct\n1,b,1\n1,a,1\n1,B,1"), &columns).unwrap();
    assert_eq!(cased.cluster, Some(Key { names: names(&["a", "B"]), of_row: vec![1, 0, 1] }));
}

#[test]
fn labels_are_joined_by_id() {
    let text =
        input("{\"doc_id\":1,\"s\":0.1,\"correct\":1}\n{\"doc_id\":2,\"s\":0.2}\n{\"doc_id\":3,\"s\":0.3}");
    let joined = |labels: &str| Columns {
        truth: Truth { file: Some(Input::bytes("labels", labels)), ..Truth::default() },
        ..scores(&["s"])
    };
    let table = read(&text, &joined("id,label\n3.0,yes\n1,no\n9,yes\n")).unwrap();
    assert_eq!(table.truth, [Some(false), None, Some(true)]);
    assert!(table.notes[0].starts_with("1 of the 3 labels"));
    assert!(table.notes[1].contains("own column `correct` was not used"));
    assert_eq!(
        table.used.to_string(),
        "We read scores from `s`; labels from `label` in labels; ids from `doc_id`."
    );
    assert_refused(&text, &joined("id,label\n1,1\n1,0"), &["labels: line 3", "id `1`"]);
    assert_refused(&text, &joined("id,label\nx,1"), &["--labels-id"]);
    assert_refused(&text, &joined("id,label\n1,1\n,0"), &["labels: line 3", "no id"]);
}

#[test]
fn a_long_table_may_hold_its_labels_as_rows() {
    let text = "trace,name,value\nt1,judge,0.9\nt1,tone,polite\nt2,judge,0.2\nt1,human,1\nt3,human,0\n";
    let long = Some(Long { id: "trace".into(), judge: "name".into(), score: "value".into() });
    let columns = Columns { long, truth: labelled_by(&["human"], None), ..scores(&["judge"]) };
    let table = read(&input(text), &columns).unwrap();
    assert_eq!(values(&table, 0), [Some(0.9), Some(0.2), None]);
    assert_eq!(table.truth, [Some(true), None, Some(false)]);
    assert_refused(&input(format!("{text}t2,judge,0.3")), &columns, &["line 7", "id `t2` has two scores"]);
}

#[test]
fn the_fingerprint_follows_the_rows_and_not_their_order_or_format() {
    let fingerprint = |text| read(&input(text), &scores(&["s"])).unwrap().fingerprint();
    let plain = fingerprint("id,s,correct\na,0.5,1\nb,,0");
    assert_eq!(
        plain, "d2a62899ed125399fe6d4b7860f1325e8956635409e6db3edf5c73b1e959d847",
        "label folders store it"
    );
    assert_eq!(plain, fingerprint("[{\"id\":\"b\"},{\"s\":0.50,\"id\":\"a\",\"correct\":0}]"));
    assert_ne!(plain, fingerprint("id,s,correct\na,,1\nb,0.5,0"));
}

#[test]
fn chosen_rows_come_back_whole() {
    let text = input("A title\nid,text,s,correct\n007,\"a \"\"b\"\"\",0.10,1\nx,c,0.2,0");
    let rows = read(&text, &scores(&["s"])).unwrap().text_of(&text, &[1, 0], &Watch::default()).unwrap();
    let cells = vec![names(&["x", "c", "0.2", "0"]), names(&["007", "a \"b\"", "0.10", "1"])];
    assert_eq!(
        rows,
        TextRows {
            names: names(&["id", "text", "s", "correct"]),
            positions: vec![1, 0],
            ids: names(&["x", "007"]),
            cells
        }
    );
}
