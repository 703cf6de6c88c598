//! Rules R1 to R3: whether a record's tier is one that its request could have had.

use super::{Claims, ClaimsAuditor, Lack};
use crate::pipeline::routing;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::replay::finding::{Damage::Mismatch, Direction, Direction::Laxer, Finding};

impl ClaimsAuditor<'_> {
    pub(super) fn routing(&mut self) -> Option<()> {
        let Claims { kind, risk, asked, routed, refused, .. } = *self.claims;
        let (kind, routed) =
            self.given(kind.zip(routed.or(asked.flatten().filter(|_| refused))), Lack::Routing)?;
        let kind_name = self.policy.kinds.name(kind);
        let allowed = routing::allowed_tiers(self.policy, kind);
        if !allowed.contains(routed) && !refused {
            let direction = Direction::of(routed.scrutiny(), allowed.iter().map(Tier::scrutiny).min()?);
            self.breach(Finding::breach(
                Reason::TierNotAllowed,
                Rule::R3,
                direction,
                format!("{} for {kind_name}", listed(allowed)),
                routed,
            ));
            return None;
        }
        let (tier, risk) = self.given(asked.zip(risk), Lack::UsualTier)?;
        let expected = routing::route(
            self.policy,
            Origin::Request(Request { kind, risk, tier, intent: Intent::Research }),
        );
        let rule = if tier.is_some() {
            Rule::R3
        } else if risk == Risk::Critical {
            Rule::R2
        } else {
            Rule::R1
        };
        match expected.map(|route| route.tier) {
            None if !refused => {
                let direction = if routed == tier? { Laxer } else { Direction::Neither };
                self.breach(
                    Finding::breach(
                        Reason::TierNotAllowed,
                        rule,
                        direction,
                        format!("a refusal of {} for {kind_name}", tier?),
                        routed,
                    )
                    .by_ruling(true),
                );
            }
            Some(expected) if refused => {
                self.breach(Finding::breach(Mismatch, rule, Direction::Stricter, expected, "a refusal"))
            }
            Some(expected) if expected != routed => {
                self.breach(Finding::breach(
                    Mismatch,
                    rule,
                    Direction::of(routed.scrutiny(), expected.scrutiny()),
                    format!("{expected} for {kind_name} at {risk} risk"),
                    routed,
                ));
            }
            _ => {}
        }
        Some(())
    }
}
