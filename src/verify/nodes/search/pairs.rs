//! Times pairs of nodes, and tells a slow or failing node from its partners and from noise.
//!
//! One good link clears both its ends. A bad one in a parallel round only makes suspects, since the
//! pairs of a round disturb each other: a verdict takes measurements alone, beside healthy pairs.

use std::collections::{HashMap, HashSet};

use super::schedule::{self, Pair};
use super::{Outcome, Search, Work};
use crate::base::error::Result;
use crate::verify::Blame;
use crate::verify::nodes::{Condition, Link, rate};
use crate::verify::results::Failure;

/// A link that has lost half its lanes keeps a little over half its rate.
const SLOW: f64 = 0.7;
/// A suspect that fails, or stays this far under the bar, needs only the fewest tries.
const PLAINLY_SLOW: f64 = 0.25;
const FEWEST_TRIES: usize = 2;
const MOST_TRIES: usize = 4;
/// So few suspects go straight to being tried alone.
const FEW: usize = 4;
/// Each takes rounds of its own.
const MOST_TRIED_ALONE: usize = 64;

#[derive(Clone, Copy)]
enum Suspect {
    Node(usize),
    /// Both ends do well with other partners.
    Link(Pair),
}

#[derive(Default)]
pub(in crate::verify::nodes) struct Pairs {
    /// How many links were.
    pub tried: usize,
    pub fastest: Option<(Pair, f64)>,
    pub median: f64,
    /// Of the first pair, if none passed.
    pub failure: Option<Failure>,
    /// Between healthy nodes.
    pub bad_links: Vec<(Pair, Failure)>,
    /// Suspects beyond those that there was time to try alone.
    pub unsettled: usize,
}

/// What suspects are measured against.
struct Yardstick {
    /// Fastest first.
    good_pairs: Vec<Pair>,
    /// Nodes that have done well.
    partners: Vec<usize>,
    /// For a parallel round.
    bar: f64,
    /// What good pairs reached alone.
    controls: Vec<f64>,
    floor: f64,
}

impl Yardstick {
    /// Under the slowest healthy pair, and further under it the more that healthy pairs differ.
    fn bar_alone(&self) -> f64 {
        let rates = || self.controls.iter().copied();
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
    fn measure(&mut self, pairs: &[Pair]) -> Result<Vec<Outcome>> {
        let groups: Vec<Vec<usize>> = pairs.iter().map(|pair| pair.to_vec()).collect();
        let outcomes = self.round(Work::Pair, &groups)?;
        for (pair, outcome) in pairs.iter().zip(&outcomes) {
            self.cluster.links.push(Link {
                nodes: pair.map(|node| self.cluster.nodes[node].name.clone()),
                memory: self.memory,
                gb_per_s: outcome.as_ref().ok().copied(),
                alone: pairs.len() == 1,
            });
        }
        Ok(outcomes)
    }

    fn measure_alone(&mut self, pair: Pair) -> Result<Outcome> {
        Ok(self.measure(&[pair])?.remove(0))
    }

    /// There must be two healthy nodes.
    pub(in crate::verify::nodes) fn pairs(&mut self) -> Result<Pairs> {
        let nodes = self.cluster.healthy();
        let (mut rates, mut failed, mut failure) = (Vec::new(), Vec::new(), None);
        for round in schedule::rounds(&nodes, self.all_pairs) {
            for (pair, outcome) in round.iter().zip(self.measure(&round)?) {
                match outcome {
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
        let mut yardstick =
            Yardstick { good_pairs, partners, bar, controls: control.into_iter().collect(), floor };

        // Worst first.
        let bad: Vec<Pair> =
            failed.into_iter().chain(slow.iter().rev().map(|(pair, _)| *pair)).collect();
        let suspects =
            bad.concat().into_iter().filter(|node| cleared.insert(*node)).map(Suspect::Node);
        self.retest(suspects.collect(), &mut yardstick, &mut found)?;
        let is_healthy = |node: &usize| self.cluster.nodes[*node].condition == Condition::Healthy;
        let links = bad.into_iter().filter(|pair| pair.iter().all(is_healthy)).map(Suspect::Link);
        self.retest(links.collect(), &mut yardstick, &mut found)?;
        Ok(found)
    }

    /// Parallel rounds of the suspects only, for as long as their lesser crowding clears a good share.
    fn thin(
        &mut self,
        mut suspects: Vec<Suspect>,
        yardstick: &mut Yardstick,
    ) -> Result<Vec<Suspect>> {
        while suspects.len() > FEW {
            let mut busy = HashSet::new();
            let pairs = (0..suspects.len()).map(|at| (at, yardstick.pair_for(suspects[at], at)));
            let (tried, round): (Vec<usize>, Vec<Pair>) = pairs
                .filter(|(_, pair)| {
                    let is_free = pair.iter().all(|node| !busy.contains(node));
                    busy.extend(pair.iter().copied().filter(|_| is_free));
                    is_free
                })
                .unzip();
            let outcomes: HashMap<usize, Outcome> =
                tried.into_iter().zip(self.measure(&round)?).collect();
            let bar = yardstick.bar;
            let is_cleared =
                |at: &usize| matches!(outcomes.get(at), Some(Ok(rate)) if *rate >= bar);
            let left: Vec<Suspect> =
                (0..suspects.len()).filter(|at| !is_cleared(at)).map(|at| suspects[at]).collect();
            // Each that is cleared can partner the next, so the rounds grow from however few were good.
            yardstick.partners.extend((0..suspects.len()).filter(is_cleared).filter_map(|at| {
                match suspects[at] {
                    Suspect::Node(node) => Some(node),
                    Suspect::Link(_) => None,
                }
            }));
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
        yardstick: &mut Yardstick,
        found: &mut Pairs,
    ) -> Result<()> {
        let suspects = self.thin(suspects, yardstick)?;
        found.unsettled += suspects.len().saturating_sub(MOST_TRIED_ALONE);
        // Each with its best outcome so far.
        let mut open: Vec<(Suspect, Outcome)> = suspects
            .into_iter()
            .take(MOST_TRIED_ALONE)
            .map(|one| (one, Err(Failure::plain(Blame::Node, "it was not measured"))))
            .collect();
        for tries in 1..=MOST_TRIES {
            if !open.is_empty() && yardstick.controls.len() < tries {
                let pair = yardstick.good_pairs[tries % yardstick.good_pairs.len()];
                yardstick.controls.extend(self.measure_alone(pair)?.ok());
            }
            let bar = yardstick.bar_alone();
            for (suspect, earlier) in std::mem::take(&mut open) {
                let best = match (earlier, self.measure_alone(yardstick.pair_for(suspect, tries))?)
                {
                    (Ok(earlier), now) => Ok(earlier.max(now.unwrap_or_default())),
                    (Err(_), now) => now,
                };
                let reached = best.as_ref().copied().unwrap_or_default();
                let is_plain = tries >= FEWEST_TRIES && reached < bar * PLAINLY_SLOW;
                match reached >= bar {
                    true => {}
                    false if is_plain || tries == MOST_TRIES => {
                        self.convict(suspect, best, tries, yardstick, found)
                    }
                    false => open.push((suspect, best)),
                }
            }
        }
        Ok(())
    }

    fn convict(
        &mut self,
        suspect: Suspect,
        best: Outcome,
        tries: usize,
        yardstick: &Yardstick,
        found: &mut Pairs,
    ) {
        let condition = if best.is_ok() { Condition::Slow } else { Condition::Wrong };
        let failure = best.map_or_else(
            |failure| failure,
            |best| {
                let healthy = yardstick.controls.iter().copied().reduce(f64::max).unwrap_or(yardstick.bar);
                Failure::new(Blame::Node,
                    format!("{} at best in {tries} tries alone, where a healthy pair reaches {}", rate(best), rate(healthy)),
                    "have the cable, the port's width and speed, and the adapter's PCIe link checked",
                )
            },
        );
        match suspect {
            Suspect::Node(node) => self.blame(node, condition, failure),
            Suspect::Link(pair) => found.bad_links.push((pair, failure)),
        }
    }
}
