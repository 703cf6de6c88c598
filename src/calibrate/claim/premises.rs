//! What the input itself can say against a certificate.

use super::curve::Curve;
use crate::protocol::Score;
use crate::stats::Hypergeometric;
use itertools::Itertools;

/// Labels that are a random sample are taken for biased at most this often.
const FALSE_ALARMS: f64 = 0.001;
/// The rows are cut, from the top, at a twentieth and at each fifth.
const CUTS: [f64; 5] = [0.05, 0.2, 0.4, 0.6, 0.8];

/// Why no threshold is certified, whatever the labels say.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Doubt {
    /// The shares that have a label, in the band of scores that stands out most and in the other rows.
    LabelsFollowScore { in_band: f64, elsewhere: f64 },
    /// Wrong answers score better than right ones.
    Backwards,
    /// The scenario was fitted to a table whose rows are not at hand.
    RealRowsMissing,
    /// The scenario was made from a table, whose rows cannot speak for this threshold.
    BeyondRealRows,
}

/// Compares the labelled share across bands of the score. `all` has the rows of `labelled`, and the rest.
///
/// Where labels come in clumps, so many rows count as one. `checks` is how many scopes are checked.
pub(crate) fn labels_follow_score(labelled: &Curve, all: &Curve, clump: f64, checks: usize) -> Option<Doubt> {
    let counts_at = |threshold| (all.at(threshold).approved, labelled.at(threshold).approved);
    let (rows, labels) = counts_at(Score::ZERO);
    if labels == rows || labels == 0 {
        return None;
    }
    // Rows that tie cannot be parted, so a cut is tried on both sides of them.
    let cuts = CUTS.iter().filter_map(|share| all.reaching((rows as f64 * share).ceil() as u64));
    let cuts = cuts.flat_map(|step| [counts_at(step.threshold.plus(Score::STEP)), counts_at(step.threshold)]);
    let cuts = cuts.chain([(0, 0), (rows, labels)]).sorted_unstable().dedup().collect_vec();
    let bands = cuts.iter().tuple_combinations().map(|(from, to)| (to.0 - from.0, to.1 - from.1));
    let bands = bands.filter(|(size, _)| *size < rows).collect_vec();

    let units = |count: u64| (count as f64 / clump).round() as u64;
    let chance = |(size, in_band): (u64, u64)| {
        let [marked, unmarked] = [in_band, size - in_band].map(units);
        let [other_marked, other_unmarked] = [labels - in_band, rows - size - (labels - in_band)].map(units);
        let items = marked + unmarked + other_marked + other_unmarked;
        Hypergeometric::new(items, marked + other_marked, marked + unmarked).tail(marked)
    };
    let (least, (size, in_band)) =
        bands.iter().map(|band| (chance(*band), *band)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (least * (2 * bands.len() * checks) as f64 <= FALSE_ALARMS).then(|| Doubt::LabelsFollowScore {
        in_band: in_band as f64 / size as f64,
        elsewhere: (labels - in_band) as f64 / (rows - size) as f64,
    })
}

/// Whether wrong answers outscore right ones beyond chance: by the rank-sum test, at three standard errors.
pub(crate) fn ranks_backwards(curve: &Curve) -> bool {
    let (rows, wrong) = (curve.all().approved as f64, curve.all().wrong as f64);
    let tied: f64 = curve.counts().map(|(_, [wrong, right])| ((wrong + right) as f64 / rows).powi(3)).sum();
    let standard_error = ((rows + 1.0) * (1.0 - tied) / (12.0 * wrong * (rows - wrong))).sqrt();
    curve.auroc().is_some_and(|auroc| auroc < 0.5 - 3.0 * standard_error)
}
