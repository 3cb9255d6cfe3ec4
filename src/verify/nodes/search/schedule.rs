//! Which pairs are tried in which round.

/// With this few nodes every pair is tried, or one bad node could be in all that are.
const FEW: usize = 4;

pub(super) type Pair = [usize; 2];

/// Few rounds, in which every node has a partner.
pub(super) fn sample(nodes: &[usize]) -> Vec<Vec<Pair>> {
    if nodes.len() <= FEW { every_pair(nodes) } else { two_rounds(nodes) }
}

/// Neighbours, then nodes half the list apart, which are likely on different switches.
fn two_rounds(nodes: &[usize]) -> Vec<Vec<Pair>> {
    let (near, far) = nodes[nodes.len() % 2..].split_at(nodes.len() / 2);
    let neighbours = nodes.chunks_exact(2).map(|pair| [pair[0], pair[1]]);
    vec![neighbours.collect(), near.iter().zip(far).map(|(a, b)| [*a, *b]).collect()]
}

/// Every pair once, as in a round-robin tournament.
pub(super) fn every_pair(nodes: &[usize]) -> Vec<Vec<Pair>> {
    let rounds = nodes.len().next_multiple_of(2) - 1;
    let pair = |round: usize, step: usize| {
        let other = if step == 0 { rounds } else { (round + rounds - step) % rounds };
        let (a, b) = (*nodes.get((round + step) % rounds)?, *nodes.get(other)?);
        Some([a.min(b), a.max(b)])
    };
    (0..rounds)
        .map(|round| (0..=rounds / 2).filter_map(|step| pair(round, step)).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_node_is_twice_in_a_round_or_left_out_and_no_pair_is_repeated() {
        for count in 2..12 {
            let nodes: Vec<usize> = (0..count).collect();
            let distinct = |rounds: Vec<Vec<Pair>>| {
                for round in &rounds {
                    assert_eq!(
                        round.concat().iter().collect::<HashSet<_>>().len(),
                        2 * round.len()
                    );
                }
                let pairs = rounds.concat();
                assert_eq!(pairs.concat().iter().collect::<HashSet<_>>().len(), count);
                assert_eq!(pairs.iter().collect::<HashSet<_>>().len(), pairs.len());
                pairs.len()
            };
            assert_eq!(distinct(every_pair(&nodes)), count * (count - 1) / 2);
            if count > FEW {
                assert_eq!(distinct(two_rounds(&nodes)), count / 2 * 2);
            }
        }
    }
}
