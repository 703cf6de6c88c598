//! Real logs of evaluation tools, read with the recipes in docs/tables.md, and tables with known faults.

use super::*;

/// The options that the docs give for a tool.
fn recipe(tool: &str) -> String {
    let docs = std::fs::read_to_string(repository().join("docs/tables.md")).unwrap();
    let row = docs.lines().find(|line| line.starts_with(&format!("| {tool} | `"))).unwrap();
    row.split('`').nth(1).unwrap().into()
}

#[test]
fn each_real_log_is_read_with_its_documented_recipe() {
    let desk = desk("data/harness-logs");
    let ids_of = |file: &str, id: &str| -> Vec<String> {
        let lines = json_lines(&desk.read(&format!("harness-logs/{file}")));
        let ids = lines.iter().filter_map(|line| line.get(id)).map(|id| id.to_string().replace('"', ""));
        ids.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    };
    for (tool, file, metric, ids) in [
        ("Inspect", "inspect.json", "choice", vec!["12377809".into(), "26163474".into()]),
        ("lm-evaluation-harness", "lm-eval.jsonl", "exact_match", ids_of("lm-eval.jsonl", "doc_id")),
        ("DeepEval", "deepeval.json", "AnswerCorrectness [GEval]", vec!["test_case_0".into()]),
        ("OpenAI Evals", "openai-evals.jsonl", "", ids_of("openai-evals.jsonl", "sample_id")),
    ] {
        desk.write("labels.csv", format!("id,correct\n{},1\n", ids.join(",1\n")));
        let options = recipe(tool).replace("NAME", metric);
        let result = desk.json(1, &format!("calibrate harness-logs/{file} {options} --labels labels.csv"));
        assert_eq!(result["results"][0]["rows"], ids.len(), "{tool}");
    }
}

#[test]
fn a_table_that_would_be_misread_is_refused() {
    let desk = desk("faults/tables");
    for (arguments, cause) in [
        ("repeated-ids.csv --score score", "is also on line"),
        ("stray-quotes.tsv --score score", "line 151"),
        ("two-truth-columns.csv --score score", "--label"),
        ("damaged.parquet --score judge_a --group topic", "damaged,"),
        ("expands.parquet --score a", "50 million"),
    ] {
        let refusal = desk.expect(2, &format!("calibrate tables/{arguments}")).err;
        assert!(refusal.contains(cause) && !refusal.contains("panicked"), "{refusal}");
    }
    for file in ["decimal-score", "int8-label", "date-key"] {
        let result = desk.json(1, &format!("calibrate tables/{file}.parquet --score score"));
        assert_eq!(result["results"][0]["rows"], 3);
        desk.expect(1, &format!("calibrate tables/{file}.parquet --score score --cluster day"));
    }
}
