//! How many marked items there are among some that are drawn without replacement.

/// Counts that are less likely than this, beside the likeliest, are left out.
const NEGLIGIBLE: f64 = 1e-18;

pub(crate) struct Hypergeometric {
    least: u64,
    /// The chance of `least`, and of each count after it.
    chances: Vec<f64>,
}

impl Hypergeometric {
    /// Works outward from the likeliest count by ratios, so millions of items cost little and nothing overflows.
    pub fn new(items: u64, marked: u64, drawn: u64) -> Self {
        let (least, most) = ((drawn + marked).saturating_sub(items), drawn.min(marked));
        let likeliest = ((drawn + 1) as f64 * (marked + 1) as f64 / (items + 2) as f64) as u64;
        let likeliest = likeliest.clamp(least, most);
        let next_over_this = |count: u64| {
            let unmarked_left = items + count + 1 - marked - drawn;
            (marked - count) as f64 * (drawn - count) as f64 / ((count + 1) as f64 * unmarked_left as f64)
        };
        let weights = |ratios: &mut dyn Iterator<Item = f64>| -> Vec<f64> {
            let product = |weight: &mut f64, ratio| {
                *weight *= ratio;
                Some(*weight).filter(|weight| *weight > NEGLIGIBLE)
            };
            ratios.scan(1.0, product).collect()
        };
        let below = weights(&mut (least..likeliest).rev().map(|count| 1.0 / next_over_this(count)));
        let above = weights(&mut (likeliest..most).map(next_over_this));
        let all: Vec<f64> = below.iter().rev().chain(&[1.0]).chain(&above).copied().collect();
        let sum: f64 = all.iter().sum();
        Self {
            least: likeliest - below.len() as u64,
            chances: all.iter().map(|weight| weight / sum).collect(),
        }
    }

    /// The count that a uniform draw from 0 to 1 stands for.
    pub fn quantile(&self, uniform: f64) -> u64 {
        let mut sum = 0.0;
        let reached = self.chances.iter().position(|chance| {
            sum += chance;
            sum > uniform
        });
        self.least + reached.unwrap_or(self.chances.len() - 1) as u64
    }

    /// The chance of a count at least as far out as this one, on its own side.
    pub fn tail(&self, count: u64) -> f64 {
        let within = |side: fn(&u64, &u64) -> bool| -> f64 {
            (self.least..)
                .zip(&self.chances)
                .filter(|(each, _)| side(each, &count))
                .map(|(_, chance)| chance)
                .sum()
        };
        within(u64::le).min(within(u64::ge))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chances_match_hand_calculation() {
        // Three of ten, of which four are marked: 20, 60, 36 and 4 ways in 120.
        let three = Hypergeometric::new(10, 4, 3);
        assert!((three.tail(0) - 20.0 / 120.0).abs() < 1e-12 && (three.tail(2) - 40.0 / 120.0).abs() < 1e-12);
        assert_eq!([0.16, 0.17, 0.67, 0.97].map(|uniform| three.quantile(uniform)), [0, 1, 2, 3]);
        assert_eq!(Hypergeometric::new(5, 5, 2).quantile(0.0), 2);
        assert_eq!(Hypergeometric::new(10_000_000, 1_000_000, 2_000_000).quantile(0.5), 200_000);
    }
}
