//! A calibration for people: its text, its page and the files beside it.

mod answer;
mod curves;
mod figures;
mod page;
mod score_axis;
mod tables;

pub(crate) use answer::headline;

use super::{Bundle, Sheet};
use crate::calibrate::Calibration;
use crate::calibrate::result::Detail;
use crate::calibrate::summary::with_fields;
use crate::certificate::Combiner;
use crate::error::Result;
use crate::files::one_line;
use crate::job::{JobResult, ReportFiles};
use crate::policy::Policy;
use crate::words;
use itertools::Itertools;
use maud::{Markup, html};
use serde::{Serialize, Serializer};
use std::path::PathBuf;

/// Where the command saves the report, unless it is told otherwise.
pub(crate) const FOLDER: &str = "calibration";

impl Serialize for Calibration {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let warnings = [answer::alerts(self), answer::warnings(self)].concat();
        let sentences = serde_json::json!({"headline": headline(self), "notes": answer::notes(self), "warnings": warnings});
        with_fields(self.to_json(), sentences).serialize(to)
    }
}

impl JobResult for Calibration {
    fn job(&self) -> &'static str {
        "calibrate"
    }

    fn is_fine(&self) -> bool {
        self.is_complete()
    }

    fn paragraphs(&self) -> Vec<String> {
        let if_any = |sheet: Sheet| if sheet.is_empty() { String::new() } else { sheet.to_string() };
        let source = &self.sources[0];
        let sentences =
            [headline(self)].into_iter().chain(answer::alerts(self)).map(|text| one_line(&text).into());
        let is_fitted = matches!(self.rule.combiner(), Combiner::Logistic(_));
        let panels = match &self.detail {
            Detail::Judges { panels: Some(study), .. } if is_fitted || study.best[0].price.is_some() => {
                format!("Estimates from the rows set aside for fitting:\n{}", tables::best_panels(study))
            }
            _ => String::new(),
        };
        let rest = [
            if_any(tables::verdicts(self)),
            if_any(tables::current_and_proposed(self)),
            if self.options.per_domain { String::new() } else { if_any(tables::groups(self)) },
            panels,
            tables::fitted_weights(self)
                .map(|(weights, sheet)| format!("{weights}\n{sheet}"))
                .unwrap_or_default(),
            self.options.review_cap.map(|_| tables::costs(self).to_string()).unwrap_or_default(),
            words::list("Notes:", answer::notes(self)),
            words::list("This assumes:", &source.assumptions),
            one_line(&answer::what_was_read(self)).into(),
            words::overrides(&self.overrides),
        ];
        sentences.chain(rest).collect()
    }

    fn warnings(&self) -> Vec<String> {
        answer::warnings(self)
    }

    fn files(&self) -> Result<ReportFiles> {
        bundle(self, &html! {}).map(Bundle::into_files)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

/// The page, its figures and data, the proposed policy and the certificate. `extra` goes under the answer.
pub(crate) fn bundle(calibration: &Calibration, extra: &Markup) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    let body = page::body(calibration, extra, &mut bundle);
    bundle.add("report.html", super::page::page("Which answers can be approved without review?", &body));
    bundle.add_table("curves", &curves::frame(calibration))?;
    if let Some(proposal) = &calibration.proposal {
        bundle.add("policy.toml", policy_file(calibration, proposal));
    }
    if let Some(certificate) = calibration.certificate() {
        bundle.add("certificate.json", certificate.to_json());
    }
    Ok(bundle)
}

fn policy_file(calibration: &Calibration, proposal: &Policy) -> String {
    let verdicts =
        Some(tables::verdicts(calibration)).filter(|sheet| !sheet.is_empty()).map(|sheet| sheet.to_string());
    let has_no_tier = calibration.claims().all(|result| result.subject.tier().is_none());
    let about_one_score = has_no_tier.then_some(
        "Every tier has the threshold of one score. It holds only where GI is that score, mapped onto 0 to 1 with higher better.",
    );
    let headline = headline(calibration);
    let lines = ["Proposed by dvasim. Use it with --policy.", &headline].into_iter().chain(about_one_score);
    let notes = if let Detail::Judges { policy_notes, .. } = &calibration.detail {
        policy_notes
    } else {
        &calibration.notes
    };
    let lines = lines.chain(notes.iter().map(String::as_str));
    let lines = lines.chain(verdicts.iter().flat_map(|text| text.lines()));
    format!("{}\n{}", lines.map(|line| format!("# {}\n", one_line(line))).join(""), proposal.to_toml())
}
