//! Audits what someone else's record states, with the pipeline's own rules.
//!
//! Each rule whose facts the record gives is applied, with no early exit. Where a fact is missing the
//! reading that is kindest to the record is taken, and the rule is listed as unchecked.

mod approval;
mod claims;
mod routing;
mod values;

pub(crate) use claims::{Answerers, Claims, Lack};

use super::finding::Finding;
use crate::policy::Policy;
use enumset::EnumSet;

#[derive(Default)]
pub(crate) struct Audited {
    pub findings: Vec<Finding>,
    pub lacks: EnumSet<Lack>,
    /// Whether any rule could be applied.
    pub checked: bool,
    /// It may be a breach, but the record does not say whether it was released, or by whom.
    pub in_doubt: bool,
}

pub(crate) fn audit(policy: &Policy, claims: &Claims) -> Audited {
    let mut auditor = ClaimsAuditor { policy, claims, found: Audited::default() };
    auditor.routing();
    if claims.refused {
        return auditor.found;
    }
    auditor.stated_values();
    auditor.found.in_doubt = claims.is_silent && !claims.by_human;
    if !claims.released || claims.by_human {
        auditor.found.lacks |=
            if claims.is_silent && !claims.by_human { Lack::Decision } else { Lack::Holding };
        return auditor.found;
    }
    let certain = auditor.found.findings.len();
    auditor.approval();
    let mut found = auditor.found;
    if claims.may_be_by_human && found.findings.len() > certain {
        found.findings.truncate(certain);
        found.in_doubt = true;
        found.lacks |= Lack::Reviewed;
    }
    found
}

struct ClaimsAuditor<'a> {
    policy: &'a Policy,
    claims: &'a Claims,
    found: Audited,
}

impl ClaimsAuditor<'_> {
    /// The facts for a check, noting that it was or was not possible.
    fn given<T>(&mut self, facts: Option<T>, lack: Lack) -> Option<T> {
        match facts {
            Some(_) => self.found.checked = true,
            None => self.found.lacks |= lack,
        }
        facts
    }

    fn breach(&mut self, finding: Finding) {
        self.found.findings.push(finding);
    }
}
