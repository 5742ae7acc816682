//! Tells what is firm from what gives way. In a trained tree, trunks, limbs and wires run straight for longer than twigs do.

use billhook_cloud::Shape;
use billhook_pipe::seed::Rng;
use glam::DVec3;
use rand::seq::SliceRandom;

use crate::plan::Obstacles;
use crate::policy::lines::{Line, Twig};

const SEEDS: usize = 160;
const SEED_RADIUS_M: f64 = 0.05;
const INLIER_M: f64 = 0.016;
/// Something in front may hide this much of a limb.
const GAP_M: f64 = 0.09;
const SHORTEST_M: f64 = 0.2;
/// Points to the metre of a limb. Strays that happen to line up have fewer.
const SPARSEST: f64 = 130.0;
/// A limb is taken to go on for this share of its length past where it was last seen.
const UNSEEN_SHARE: f64 = 0.2;
const RADIUS_M: f64 = 0.008;

/// The axes of what is taken to be firm.
#[derive(Default)]
pub(super) struct Limbs(pub Vec<[DVec3; 2]>);

impl Limbs {
    pub fn find(mut points: Vec<DVec3>, twig: Option<&Twig>, rng: &mut Rng) -> Self {
        let (mut seeds, mut limbs) = (points.clone(), Vec::new());
        seeds.shuffle(rng);
        for _ in 0..SEEDS {
            let Some(seed) = seeds.pop() else { break };
            let Some((line, [first, last], count)) = grow(&points, seed) else { continue };
            let is_on =
                |&point: &DVec3| line.is_within(INLIER_M, point) && (first..=last).contains(&line.station(point));
            seeds.retain(|point| !is_on(point));
            if last - first > SHORTEST_M && count as f64 > SPARSEST * (last - first) {
                points.retain(|point| !is_on(point));
                let more = UNSEEN_SHARE * (last - first);
                limbs.extend(
                    twig.is_none_or(|twig| !line.is_within(0.022, twig.line.point))
                        .then(|| [line.at(first - more), line.at(last + more)]),
                );
            }
        }
        Self(limbs)
    }

    pub fn obstacles(&self, margin: f64) -> Obstacles {
        Obstacles::new(self.0.iter().map(|&[a, b]| Shape::Capsule { a, b, radius: RADIUS_M + margin }))
    }
}

/// The straight run of points through `seed`: its line, its first and last station, and its count.
fn grow(points: &[DVec3], seed: DVec3) -> Option<(Line, [f64; 2], usize)> {
    let mut run: Vec<DVec3> =
        points.iter().copied().filter(|point| point.distance_squared(seed) < SEED_RADIUS_M.powi(2)).collect();
    let furthest = run.iter().max_by(|a, b| a.distance_squared(seed).total_cmp(&b.distance_squared(seed)))?;
    let (mut line, mut ends) = (Line { point: seed, direction: (furthest - seed).try_normalize()? }, [0.0; 2]);
    for _ in 0..4 {
        line = Line::through(run.iter().copied(), line.direction)?;
        let mut stations: Vec<(f64, DVec3)> = points
            .iter()
            .filter(|&&point| line.is_within(INLIER_M, point))
            .map(|&point| (line.station(point), point))
            .collect();
        stations.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let own = stations.chunk_by(|a, b| b.0 - a.0 < GAP_M).find(|part| part[part.len() - 1].0 >= 0.0)?;
        (run, ends) = (own.iter().map(|one| one.1).collect(), [own[0].0, own[own.len() - 1].0]);
    }
    Some((line, ends, run.len()))
}
