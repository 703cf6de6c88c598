//! JUnit XML, with no timings, so that the same results give the same bytes.

use crate::files::printable;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

#[derive(Clone)]
pub(crate) enum TestStatus {
    Passed,
    Failed(String),
    /// It could not run, and why.
    Error(String),
    /// It could not be checked, and why.
    Skipped(String),
}

pub(crate) fn xml<'a>(suite_name: &str, cases: impl IntoIterator<Item = (&'a str, TestStatus)>) -> String {
    let mut suite = TestSuite::new(suite_name);
    for (name, verdict) in cases {
        let (mut status, text) = match verdict {
            TestStatus::Passed => (TestCaseStatus::success(), String::new()),
            TestStatus::Failed(text) => (TestCaseStatus::non_success(NonSuccessKind::Failure), text),
            TestStatus::Error(text) => (TestCaseStatus::non_success(NonSuccessKind::Error), text),
            TestStatus::Skipped(text) => (TestCaseStatus::skipped(), text),
        };
        let text = printable(&text);
        status.set_message(text.lines().next().unwrap_or_default()).set_description(&*text);
        let mut case = TestCase::new(&*printable(name), status);
        case.set_classname(suite_name);
        suite.add_test_case(case);
    }
    Report::new("dvasim").add_test_suite(suite).to_string().expect("memory takes any write")
}
