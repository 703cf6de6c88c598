//! What the input itself can say against a certificate.

use super::curve::Curve;
use crate::protocol::Score;
use crate::stats::Hypergeometric;
use itertools::Itertools;

/// Labels that are a random sample are taken for biased at most this often.
const FALSE_ALARMS: f64 = 0.001;
/// Fewer blank labels than this would not matter even if each stood for a wrong answer.
const BLANKS_MATTER_ONE_IN: u64 = 50;
/// The rows are cut, from the top, at a twentieth and at each fifth.
const CUTS: [f64; 5] = [0.05, 0.2, 0.4, 0.6, 0.8];

/// Why no threshold is certified, whatever the labels say.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Doubt {
    /// The shares that have a label, in the band of scores that stands out most and in the other rows.
    LabelsFollowScore { in_band: f64, elsewhere: f64 },
    /// The same, for the group that stands out most.
    LabelsFollowGroup { group: String, in_group: f64, elsewhere: f64 },
    /// No label says wrong, so the blanks may stand for that.
    OnlyRightLabels { blanks: u64 },
    /// Rounding has merged many of the best scores, so nothing is shown about a threshold among them.
    TopScoresMerged,
    /// Wrong answers score better than right ones.
    Backwards,
    /// The scenario was fitted to a table whose rows are not at hand.
    RealRowsMissing,
    /// The scenario was made from a table, whose rows cannot speak for this threshold.
    BeyondRealRows,
}

impl Doubt {
    pub fn is_about_labels(&self) -> bool {
        matches!(
            self,
            Self::LabelsFollowScore { .. } | Self::LabelsFollowGroup { .. } | Self::OnlyRightLabels { .. }
        )
    }
}

/// How the labels fall in all the cases, apart from their scores.
pub(crate) struct LabelPattern {
    /// How many cases tend to be labelled together.
    pub clump: f64,
    pub doubt: Option<Doubt>,
}

impl LabelPattern {
    /// Doubts labels that look like a tick box: most rows are marked right, none wrong, and the rest are blank.
    /// A sample that was drawn for labelling is seldom most of the rows.
    pub fn with_totals(self, right: u64, wrong: u64, blanks: u64) -> Self {
        let could_be_ticks = wrong == 0 && blanks < right && blanks * BLANKS_MATTER_ONE_IN >= right + blanks;
        Self { doubt: could_be_ticks.then_some(Doubt::OnlyRightLabels { blanks }).or(self.doubt), ..self }
    }
}

impl Default for LabelPattern {
    fn default() -> Self {
        Self { clump: 1.0, doubt: None }
    }
}

/// Some rows, and how many of them have a label.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LabelledShare {
    pub rows: u64,
    pub labels: u64,
}

impl LabelledShare {
    fn without(self, part: Self) -> Self {
        Self { rows: self.rows - part.rows, labels: self.labels - part.labels }
    }

    fn share(self) -> f64 {
        self.labels as f64 / self.rows as f64
    }
}

/// The band whose labelled share differs most from that of the other rows, if it does so beyond chance.
/// Where labels come in clumps, so many rows count as one. `checks` is how many such wholes are checked.
fn uneven_band(bands: &[LabelledShare], whole: LabelledShare, clump: f64, checks: usize) -> Option<usize> {
    if whole.labels == whole.rows {
        return None;
    }
    let units = |band: LabelledShare| {
        [band.labels, band.rows - band.labels].map(|count| (count as f64 / clump).round() as u64)
    };
    let chance = |band: &LabelledShare| {
        let ([labelled, bare], [other_labelled, other_bare]) = (units(*band), units(whole.without(*band)));
        let items = labelled + bare + other_labelled + other_bare;
        Hypergeometric::new(items, labelled + other_labelled, labelled + bare).tail(labelled)
    };
    let (place, least) = bands.iter().map(chance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
    (least * (2 * bands.len() * checks) as f64 <= FALSE_ALARMS).then_some(place)
}

/// Compares the labelled share across bands of the score. `all` has the rows of `labelled`, and the rest.
pub(crate) fn labels_follow_score(labelled: &Curve, all: &Curve, clump: f64, checks: usize) -> Option<Doubt> {
    let from = |threshold| LabelledShare {
        rows: all.at(threshold).approved,
        labels: labelled.at(threshold).approved,
    };
    let whole = from(Score::ZERO);
    // Rows that tie cannot be parted, so a cut is tried on both sides of them.
    let cuts = CUTS.iter().filter_map(|share| all.reaching((whole.rows as f64 * share).ceil() as u64));
    let cuts = cuts.flat_map(|step| [from(step.threshold.plus(Score::STEP)), from(step.threshold)]);
    let cuts = cuts.chain([LabelledShare::default(), whole]).sorted_unstable().dedup().collect_vec();
    let bands = cuts.iter().tuple_combinations().map(|(above, to)| to.without(*above)).collect_vec();
    let band = bands[uneven_band(&bands, whole, clump, checks)?];
    Some(Doubt::LabelsFollowScore { in_band: band.share(), elsewhere: whole.without(band).share() })
}

/// Compares the labelled share across groups, which together are all the rows.
pub(crate) fn labels_follow_group(names: &[String], groups: &[LabelledShare], clump: f64) -> Option<Doubt> {
    let (rows, labels) =
        (groups.iter().map(|group| group.rows).sum(), groups.iter().map(|group| group.labels).sum());
    let place = uneven_band(groups, LabelledShare { rows, labels }, clump, 1)?;
    let (in_group, elsewhere) =
        (groups[place].share(), LabelledShare { rows, labels }.without(groups[place]).share());
    Some(Doubt::LabelsFollowGroup { group: names[place].clone(), in_group, elsewhere })
}

/// Whether wrong answers outscore right ones beyond chance: by the rank-sum test, at three standard errors.
pub(crate) fn ranks_backwards(curve: &Curve) -> bool {
    let (rows, wrong) = (curve.all().approved as f64, curve.all().wrong as f64);
    let tied: f64 = curve.counts().map(|(_, [wrong, right])| ((wrong + right) as f64 / rows).powi(3)).sum();
    let standard_error = ((rows + 1.0) * (1.0 - tied) / (12.0 * wrong * (rows - wrong))).sqrt();
    curve.auroc().is_some_and(|auroc| auroc < 0.5 - 3.0 * standard_error)
}
