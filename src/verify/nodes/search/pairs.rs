//! Times pairs of nodes, and tells a slow or failing node from its partners and from noise.
//!
//! One good link clears both its ends. A bad one in a parallel round only makes suspects, since the
//! pairs of a round disturb each other: a verdict takes measurements alone, beside healthy pairs.

use std::collections::{HashMap, HashSet};

use super::schedule::{self, Pair};
use super::{Measurement, Search, Work};
use crate::base::error::Result;
use crate::checks::{Blame, Failure};
use crate::verify::nodes::{Condition, Link, rate};

/// A link that has lost half its lanes keeps a little over half its rate.
const SLOW: f64 = 0.7;
/// A suspect that fails, or stays this far under the bar, needs only the fewest tries.
const PLAINLY_SLOW: f64 = 0.25;
const FEWEST_TRIES: usize = 2;
const MOST_TRIES: usize = 4;
/// This few suspects are tried alone at once, with no more parallel rounds.
const FEW: usize = 4;
/// A suspect that is tried alone takes rounds of its own, so their number is limited.
const MOST_TRIED_ALONE: usize = 64;

#[derive(Clone, Copy)]
enum Suspect {
    Node(usize),
    /// Both ends do well with other partners.
    Link(Pair),
}

#[derive(Default)]
pub(in crate::verify::nodes) struct Pairs {
    /// How many links were tried.
    pub tried: usize,
    pub fastest: Option<(Pair, f64)>,
    pub median: f64,
    /// The first pair's failure, if no pair passed.
    pub failure: Option<Failure>,
    /// Links that are bad though both their nodes are healthy.
    pub bad_links: Vec<(Pair, Failure)>,
    /// How many suspects there was no time to try alone.
    pub unsettled: usize,
}

/// The healthy pairs that suspects are compared with.
struct Controls {
    /// Fastest first.
    good_pairs: Vec<Pair>,
    /// Nodes that have done well.
    partners: Vec<usize>,
    /// The rate that clears a pair in a parallel round.
    bar: f64,
    /// What good pairs reached alone.
    rates_alone: Vec<f64>,
    floor: f64,
}

impl Controls {
    /// The rate that clears a pair measured alone. It lies under the slowest healthy pair's, and
    /// further under it the more that healthy pairs differ.
    fn bar_alone(&self) -> f64 {
        let rates = || self.rates_alone.iter().copied();
        let range = rates().reduce(f64::min).zip(rates().reduce(f64::max));
        range.map_or(self.bar, |(low, high)| low * SLOW.min((low / high).sqrt())).max(self.floor)
    }

    fn pair_for(&self, suspect: Suspect, turn: usize) -> Pair {
        match suspect {
            Suspect::Node(node) => [node, self.partners[turn % self.partners.len()]],
            Suspect::Link(pair) => pair,
        }
    }
}

impl Search<'_> {
    fn measure(&mut self, pairs: &[Pair]) -> Result<Vec<Measurement>> {
        let groups: Vec<Vec<usize>> = pairs.iter().map(|pair| pair.to_vec()).collect();
        let measurements = self.round(Work::Pair, &groups)?;
        for (pair, measurement) in pairs.iter().zip(&measurements) {
            self.cluster.links.push(Link {
                nodes: pair.map(|node| self.cluster.nodes[node].name.clone()),
                memory: self.memory,
                gb_per_s: measurement.as_ref().ok().copied(),
                alone: pairs.len() == 1,
            });
        }
        Ok(measurements)
    }

    fn measure_alone(&mut self, pair: Pair) -> Result<Measurement> {
        Ok(self.measure(&[pair])?.remove(0))
    }

    /// Times pairs, and blames the slow and failing nodes. There must be two healthy nodes.
    pub(in crate::verify::nodes) fn pairs(&mut self) -> Result<Pairs> {
        let nodes = self.cluster.healthy();
        let (mut rates, mut failed, mut failure) = (Vec::new(), Vec::new(), None);
        let rounds =
            if self.all_pairs { schedule::every_pair(&nodes) } else { schedule::sample(&nodes) };
        for round in rounds {
            for (pair, measurement) in round.iter().zip(self.measure(&round)?) {
                match measurement {
                    Ok(rate) => rates.push((*pair, rate)),
                    Err(why) => {
                        failed.push(*pair);
                        failure.get_or_insert(why);
                    }
                }
            }
        }
        let mut found = Pairs { tried: rates.len() + failed.len(), ..Pairs::default() };
        rates.sort_by(|a, b| b.1.total_cmp(&a.1));
        let Some(&(fastest, _)) = rates.first() else { return Ok(Pairs { failure, ..found }) };
        let usual = rates[rates.len() / 4].1;
        let control = self.measure_alone(fastest)?.ok();
        rates[0].1 = rates[0].1.max(control.unwrap_or_default());
        (found.fastest, found.median) = (Some(rates[0]), rates[rates.len() / 2].1);
        // A floor that no pair reaches is no node's fault.
        let floor = self.floor.filter(|floor| *floor <= rates[0].1).unwrap_or_default();
        let bar = (usual * SLOW).max(floor);
        let (good, slow) = rates.split_at(rates.partition_point(|(_, rate)| *rate >= bar));
        let good_pairs: Vec<Pair> = good.iter().map(|(pair, _)| *pair).collect();
        let mut cleared = HashSet::new();
        let partners =
            good_pairs.concat().into_iter().filter(|node| cleared.insert(*node)).collect();
        let mut controls = Controls {
            good_pairs,
            partners,
            bar,
            rates_alone: control.into_iter().collect(),
            floor,
        };

        // Worst first.
        let bad: Vec<Pair> =
            failed.into_iter().chain(slow.iter().rev().map(|(pair, _)| *pair)).collect();
        let suspects =
            bad.concat().into_iter().filter(|node| cleared.insert(*node)).map(Suspect::Node);
        self.retest(suspects.collect(), &mut controls, &mut found)?;
        let is_healthy = |node: &usize| self.cluster.nodes[*node].condition == Condition::Healthy;
        let links = bad.into_iter().filter(|pair| pair.iter().all(is_healthy)).map(Suspect::Link);
        self.retest(links.collect(), &mut controls, &mut found)?;
        Ok(found)
    }

    /// Repeats parallel rounds of the suspects only, which are less crowded, while each round clears
    /// a quarter of those that it tries. Returns the suspects that are left.
    fn retest_in_parallel(
        &mut self,
        mut suspects: Vec<Suspect>,
        controls: &mut Controls,
    ) -> Result<Vec<Suspect>> {
        while suspects.len() > FEW {
            let mut busy = HashSet::new();
            let (mut tried, mut round) = (Vec::new(), Vec::new());
            for (at, suspect) in suspects.iter().enumerate() {
                let pair = controls.pair_for(*suspect, at);
                if pair.iter().all(|node| !busy.contains(node)) {
                    busy.extend(pair);
                    tried.push(at);
                    round.push(pair);
                }
            }
            let measurements: HashMap<usize, Measurement> =
                tried.into_iter().zip(self.measure(&round)?).collect();
            let mut left = Vec::new();
            for (at, &suspect) in suspects.iter().enumerate() {
                if !matches!(measurements.get(&at), Some(Ok(rate)) if *rate >= controls.bar) {
                    left.push(suspect);
                } else if let Suspect::Node(node) = suspect {
                    // A cleared node can partner another suspect, so the rounds grow.
                    controls.partners.push(node);
                }
            }
            let has_stalled = (suspects.len() - left.len()) * 4 < round.len();
            suspects = left;
            if has_stalled {
                break;
            }
        }
        Ok(suspects)
    }

    fn retest(
        &mut self,
        suspects: Vec<Suspect>,
        controls: &mut Controls,
        found: &mut Pairs,
    ) -> Result<()> {
        let suspects = self.retest_in_parallel(suspects, controls)?;
        found.unsettled += suspects.len().saturating_sub(MOST_TRIED_ALONE);
        // Each suspect, with its best measurement so far.
        let mut open: Vec<(Suspect, Measurement)> = suspects
            .into_iter()
            .take(MOST_TRIED_ALONE)
            .map(|one| (one, Err(Failure::plain(Blame::Node, "it was not measured"))))
            .collect();
        for tries in 1..=MOST_TRIES {
            if !open.is_empty() && controls.rates_alone.len() < tries {
                let pair = controls.good_pairs[tries % controls.good_pairs.len()];
                controls.rates_alone.extend(self.measure_alone(pair)?.ok());
            }
            let bar = controls.bar_alone();
            for (suspect, earlier) in std::mem::take(&mut open) {
                let best = match (earlier, self.measure_alone(controls.pair_for(suspect, tries))?) {
                    (Ok(earlier), now) => Ok(earlier.max(now.unwrap_or_default())),
                    (Err(_), now) => now,
                };
                let reached = best.as_ref().copied().unwrap_or_default();
                let is_plain = tries >= FEWEST_TRIES && reached < bar * PLAINLY_SLOW;
                if reached >= bar {
                    continue;
                }
                if is_plain || tries == MOST_TRIES {
                    self.record_bad(suspect, best, tries, controls, found);
                } else {
                    open.push((suspect, best));
                }
            }
        }
        Ok(())
    }

    fn record_bad(
        &mut self,
        suspect: Suspect,
        best: Measurement,
        tries: usize,
        controls: &Controls,
        found: &mut Pairs,
    ) {
        let (condition, failure) = match best {
            Err(failure) => (Condition::Wrong, failure),
            Ok(best) => {
                let healthy = controls.rates_alone.iter().copied().reduce(f64::max);
                let (best, healthy) = (rate(best), rate(healthy.unwrap_or(controls.bar)));
                let detail = format!(
                    "{best} at best in {tries} tries alone, where a healthy pair reaches {healthy}"
                );
                let fix = "have the cable, the port's width and speed, and the adapter's PCIe link checked";
                (Condition::Slow, Failure::new(Blame::Node, detail, fix))
            }
        };
        match suspect {
            Suspect::Node(node) => self.blame(node, condition, failure),
            Suspect::Link(pair) => found.bad_links.push((pair, failure)),
        }
    }
}
