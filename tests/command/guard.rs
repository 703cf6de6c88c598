//! No command loses a file: every output of every command, against every kind of precious file.

use crate::support::{Desk, assert_says};
use std::path::Path;

const TABLE: &str = "fixtures/scores.csv";
const FIVE: &str = "--engine claude=judge_a --engine openai=judge_b --engine antigravity=judge_c --engine deepseek=judge_d --engine echo=judge_e";

/// One output of one command.
struct Output {
    /// `OUT` stands for the option's value.
    line: String,
    /// A file that it writes inside that folder, or nothing if the option names a file.
    inside: &'static str,
    /// A file that the same command reads.
    input: &'static str,
}

fn outputs() -> Vec<Output> {
    let ledger = "fixtures/format-1/ledger.jsonl";
    let small = "--decisions 200";
    [
        (format!("run in.toml {small} --ledger OUT"), "", "in.toml"),
        (format!("run in.toml {small} --parquet OUT"), "", "in.toml"),
        (format!("run in.toml {small} --shard 1/2 --out OUT"), "", "base.toml"),
        ("decide fixtures/cases.jsonl --ledger OUT".into(), "", "fixtures/cases.jsonl"),
        ("serve in.toml --port 0 --ledger OUT".into(), "", "in.toml"),
        (format!("export {ledger} --format csv --out OUT"), "", ledger),
        (format!("export {ledger} --format parquet --out OUT"), "", ledger),
        (format!("fit {TABLE} {FIVE} --out OUT"), "", TABLE),
        ("test in.toml --junit OUT".into(), "", "base.toml"),
        (format!("compare builtin:default rules.toml {small} --markdown OUT"), "", "rules.toml"),
        ("conform --emit OUT --policy rules.toml".into(), "", "rules.toml"),
        (format!("calibrate in.toml {small} --shard 1/2 --out OUT"), "", "in.toml"),
        (format!("calibrate {TABLE} --score judge_a --out OUT"), "report.html", TABLE),
        (format!("calibrate {TABLE} --score judge_a --out OUT"), "policy.toml", TABLE),
        (format!("label {TABLE} --score judge_a --alpha 0.1 --out OUT"), "report.html", TABLE),
        (
            "monitor fixtures/scores.csv --certificate made/certificate.json --out OUT".into(),
            "report.html",
            TABLE,
        ),
        (format!("replay {ledger} --out OUT"), "findings.csv", ledger),
        (
            format!("sweep in.toml {small} --vary tiers.ONE.threshold=0.9,0.95 --out OUT"),
            "report.html",
            "in.toml",
        ),
        ("learn in.toml --set learn.cycles=1 --set learn.runs=50 --out OUT".into(), "report.html", "in.toml"),
        ("merge part.json --out OUT".into(), "report.html", "part.json"),
        (
            "explore --policy one.toml --swarm 0 --out OUT".into(),
            "no_silence-engine_fails-error.toml",
            "one.toml",
        ),
    ]
    .map(|(line, inside, input)| Output { line, inside, input })
    .into()
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write(
        "base.toml",
        "snapshot = false\n[[rates]]\nname = 'some'\nof.decision = 'ok'\nbetween = [0.01, 0.99]",
    );
    desk.write("in.toml", "extends = 'base.toml'\ndecisions = 200");
    desk.write("rules.toml", "tiers.ONE.threshold = 0.94");
    let quorums = ["full_answers", "hive_answers", "hive_agree", "hive_classes", "answers"];
    let quorums = quorums.map(|quorum| format!("consensus.{quorum}_min = 1\n")).concat();
    desk.write("one.toml", format!("engines = ['only']\nreview.high_risk_domains = []\n{quorums}"));
    desk.write("notes.txt", "my own notes");
    desk.expect(0, "keygen key");
    desk.expect(0, "run --decisions 20 --ledger kept.jsonl");
    desk.expect(0, "calibrate in.toml --shard 1/1 --out part.json");
    desk.expect(0, &format!("calibrate {TABLE} --score judge_a --out made"));
    desk
}

/// The ways in which a path can lead to a file that is already there.
#[derive(Clone, Copy, Debug)]
enum Route {
    Itself,
    SymbolicLink,
    HardLink,
}

impl Output {
    /// Aims the output at `victim`, and returns the command line.
    fn aimed_at(&self, desk: &Desk, victim: &str, route: Route, place: &str) -> String {
        if let (Route::Itself, "") = (route, self.inside) {
            return self.line.replace("OUT", &format!("fixtures/../{victim}"));
        }
        let link = if self.inside.is_empty() { desk.path(place) } else { desk.path(place).join(self.inside) };
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        match route {
            Route::SymbolicLink => symlink(&desk.path(victim), &link),
            Route::Itself | Route::HardLink => std::fs::hard_link(desk.path(victim), link).unwrap(),
        }
        self.line.replace("OUT", place)
    }
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) {
    std::os::unix::fs::symlink(target, link).unwrap();
}

#[cfg(not(unix))]
fn symlink(target: &Path, link: &Path) {
    std::fs::hard_link(target, link).unwrap();
}

#[test]
fn no_output_replaces_an_input_a_key_a_ledger_or_unforced_a_users_file() {
    let (desk, mut places) = (desk(), (0..).map(|place| format!("place-{place}")));
    for output in outputs() {
        let victims = [
            (output.input, Route::Itself, "--force"),
            (output.input, Route::SymbolicLink, "--force"),
            ("key", Route::Itself, "--force"),
            ("key.pub", Route::HardLink, "--force"),
            ("kept.jsonl", Route::SymbolicLink, "--force"),
            ("fixtures/services/civic-chain.json", Route::Itself, "--force"),
            ("notes.txt", Route::Itself, ""),
        ];
        for (victim, route, force) in victims {
            let before = std::fs::read(desk.path(victim)).unwrap();
            let line = output.aimed_at(&desk, victim, route, &places.next().unwrap());
            let ran = desk.expect(2, &format!("{line} {force}"));
            let causes = ["never replaces", "no record of writing it", "not a server's", "--continue"];
            assert!(causes.iter().any(|cause| ran.err.contains(cause)), "{line} by {route:?}: {}", ran.err);
            assert_eq!(std::fs::read(desk.path(victim)).unwrap(), before, "{line} by {route:?}");
        }
    }
}

#[test]
fn keygen_and_init_replace_nothing() {
    let desk = Desk::new();
    for (file, line) in
        [("key", "keygen key"), ("other.pub", "keygen other"), ("suite/policy.toml", "init suite")]
    {
        desk.write(file, "mine");
        desk.expect(2, line);
        assert_eq!(desk.read(file), "mine");
    }
}

#[test]
fn a_report_replaces_its_own_unedited_files_and_leaves_none_stale() {
    let desk = Desk::new();
    let names = || {
        let files = std::fs::read_dir(desk.path("calibration")).unwrap();
        files.map(|file| file.unwrap().file_name()).collect::<std::collections::BTreeSet<_>>()
    };
    let (plain, tiers) = (format!("calibrate {TABLE} --score judge_a"), format!("calibrate {TABLE} {FIVE}"));
    desk.expect(0, &plain);
    desk.write("calibration/notes.txt", "mine");
    let first = names();
    desk.run(&tiers);
    assert!(names().difference(&first).count() > 0);
    desk.expect(0, &plain);
    assert_eq!(names(), first);

    let (report, edited) =
        (desk.read("calibration/report.html"), desk.read("calibration/policy.toml") + "# mine\n");
    desk.write("calibration/policy.toml", &edited);
    assert_says(&desk.expect(2, &tiers).err, &["policy.toml", "has been edited", "--force"]);
    assert_eq!(
        (desk.read("calibration/report.html"), desk.read("calibration/policy.toml")),
        (report, edited)
    );
    desk.expect(0, &format!("{plain} --force"));
    assert_eq!(desk.read("calibration/notes.txt"), "mine");
}

#[test]
fn one_jobs_report_is_not_taken_for_anothers() {
    let desk = Desk::new();
    desk.expect(0, &format!("calibrate {TABLE} --score judge_a --out out"));
    assert_says(
        &desk.expect(2, "replay fixtures/format-1/ledger.jsonl --out out").err,
        &["dvasim calibrate"],
    );
    assert!(desk.path("out/certificate.json").exists());
}

#[test]
fn two_outputs_cannot_share_a_file() {
    let desk = Desk::new();
    assert_says(&desk.expect(2, "run --decisions 20 --ledger both --parquet ./both").err, &["two outputs"]);
    assert!(!desk.path("both").exists());
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    desk.expect(0, "run --decisions 20 --parquet rows.parquet");
    std::fs::set_permissions(desk.path("rows.parquet"), std::fs::Permissions::from_mode(0o600)).unwrap();
    desk.expect(0, "run --decisions 40 --parquet rows.parquet");
    assert_eq!(std::fs::metadata(desk.path("rows.parquet")).unwrap().permissions().mode() & 0o777, 0o600);
}
