//! What an audit holds records to.

use super::times::Period;
use crate::policy::Policy;
use ed25519_dalek::VerifyingKey;

#[derive(Default)]
pub(crate) struct AuditTerms {
    /// For other systems' records. Our own ledger carries its policy.
    pub policy: Policy,
    /// If there are any, one of these must have signed every record.
    pub trusted: Vec<VerifyingKey>,
    pub period: Period,
    /// Whether each decision's id and domain are wanted, which costs an allocation a record.
    pub keeps_ids: bool,
}
