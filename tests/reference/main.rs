//! Checks against the protocol's reference data, which this repository does not hold.
//! `REFERENCE_DIR` names the folder with its `data/` and `spec/`.

mod ledgers;
mod scores;
#[path = "../command/support.rs"]
mod support;
mod tables;

use support::*;

fn reference() -> std::path::PathBuf {
    std::env::var_os("REFERENCE_DIR").expect("set REFERENCE_DIR").into()
}

fn desk(folder: &str) -> Desk {
    Desk::new().with(&reference().join(folder))
}

#[test]
fn decide_gives_every_expected_decision() {
    let desk = desk("data/decisions");
    let decided = json_lines(&desk.expect(0, "decide decisions/cases.jsonl").out);
    let expected = json_lines(&desk.read("decisions/expected.jsonl"));
    assert_eq!(decided.len(), expected.len());
    for (decided, expected) in decided.iter().zip(&expected) {
        for (field, value) in expected.as_object().unwrap() {
            let same =
                decided[field] == *value || value.as_f64().is_some_and(|value| decided[field] == value);
            assert!(same, "{field} of {decided}");
        }
    }
}
