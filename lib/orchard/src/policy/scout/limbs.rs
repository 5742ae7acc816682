//! Tells what is firm from what gives way. In a trained tree, trunks, limbs and wires run straight for longer than twigs do.

use billhook_cloud::{Bounds, Shape, segment_distance};
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec3};
use rand::seq::SliceRandom;

use super::map::Map;
use super::tied::tied_wood;
use super::trellis::Trellis;
use crate::plan::Obstacles;
use crate::policy::lines::{Line, Twig};
use crate::vision::Facade;

const BIN_M: f64 = 0.015;
const LOOSE_REACH_M: f64 = 0.3;
const LOOSE_RADIUS_M: f64 = 0.006;
/// A point of loose wood has so many others this near.
const COMPANY: (usize, f64) = (3, 0.02);
/// The sweep makes wood this much thicker.
const FATTENING_M: f64 = 0.006;
/// Of a limb in the facade that is taken to be there, and of one that may be.
const LEAST_LIKENESSES: [f32; 2] = [0.21, 0.12];
/// Half the width and the height of what a scan shows of the trellis, and half its thickness.
const SEEN_M: [f64; 3] = [0.36, 0.28, 0.07];
const SEEDS: usize = 80;
const SEED_RADIUS_M: f64 = 0.05;
const INLIER_M: f64 = 0.014;
/// Something in front may hide this much of a limb.
const GAP_M: f64 = 0.12;
const SHORTEST_M: f64 = 0.25;
/// A limb is taken to go on for this share of its length past where it was last seen.
const UNSEEN_SHARE: f64 = 0.3;
/// The points this near to a limb are its own, or its spurs'.
const SLEEVE_M: f64 = 0.035;
const THINNEST_M: f64 = 0.004;

#[derive(Default)]
pub(super) struct Limbs {
    /// Each piece's ends and radius.
    pub firm: Vec<([DVec3; 2], f64)>,
    /// What may be firm: faint limbs, other wood than the twig, and the trellis where the camera has not looked.
    doubts: Vec<Shape>,
    /// z points through the trellis.
    pub planes_from_base: Option<DAffine3>,
}

impl Limbs {
    /// `inwards` is about the way that the camera has looked.
    pub fn find(map: &Map, twig: Option<&Twig>, cutpoint: DVec3, inwards: DVec3, rng: &mut Rng) -> Self {
        let (mut limbs, mut points) = (Self::default(), map.points());
        // The twig may be long, and may lie in the trellis too.
        let is_twig = |ends: [DVec3; 2]| {
            twig.is_some_and(|twig| {
                segment_distance(ends, [twig.line.point; 2]) < 0.02
                    && (ends[1] - ends[0]).normalize_or_zero().dot(twig.line.direction).abs() > 0.8
            })
        };
        if let Some(trellis) = Trellis::fit(&points, inwards, rng) {
            let base_from_planes = trellis.frame(cutpoint, inwards);
            limbs.planes_from_base = Some(base_from_planes.inverse());
            let facade = Facade::new(&map.shots, map.tool_from_camera, base_from_planes);
            let [firm, faint] = tied_wood(&facade, base_from_planes, LEAST_LIKENESSES)
                .map(|pieces| pieces.into_iter().filter(|&(ends, _)| !is_twig(ends)));
            limbs.firm.extend(firm);
            limbs.doubts.extend(faint.map(|([a, b], radius)| Shape::Capsule { a, b, radius: radius + LOOSE_RADIUS_M }));
            limbs.doubts.extend(unseen_trellis().map(|block| Shape::placed_box(block, base_from_planes)));
            points.retain(|&point| {
                limbs.firm.iter().all(|&(ends, radius)| segment_distance(ends, [point; 2]) > SLEEVE_M.max(radius))
            });
        }
        let mut add = |run: &Run, radius: f64, more: f64| {
            // The camera sees a limb's near side.
            let behind = inwards.reject_from_normalized(run.line.direction) * radius * 0.7;
            if !is_twig(run.ends.map(|station| run.line.at(station))) {
                limbs.firm.push((
                    [run.ends[0] - more, run.ends[1] + more].map(|station| run.line.at(station) + behind),
                    radius,
                ));
            }
        };
        let (mut seeds, mut runs) = (points.clone(), Vec::new());
        seeds.shuffle(rng);
        for _ in 0..SEEDS {
            let Some(seed) = seeds.pop() else { break };
            runs.extend(grow(&points, seed).inspect(|run| seeds.retain(|&point| !run.holds(point, INLIER_M))));
        }
        // The best-supported first, so that a limb takes its points before a line through its spurs can.
        runs.sort_by_key(|run| std::cmp::Reverse(run.filled));
        let is_limb = |run: &Run| run.filled as f64 * BIN_M > SHORTEST_M.max(0.7 * run.length());
        for run in runs.into_iter().filter(is_limb) {
            if let Some(run) = grow(&points, run.line.point).filter(is_limb) {
                let radius = run.radius(&points, inwards);
                add(&run, radius, UNSEEN_SHARE * run.length());
                points.retain(|&point| !run.holds(point, SLEEVE_M.max(radius)));
            }
        }
        // Strays stand alone.
        let has_company = |point: &&DVec3| {
            points.iter().filter(|other| other.distance_squared(**point) < COMPANY.1.powi(2)).nth(COMPANY.0).is_some()
        };
        let is_other = |point: &&DVec3| {
            point.distance(cutpoint) < LOOSE_REACH_M && twig.is_none_or(|twig| !twig.line.is_within(SLEEVE_M, **point))
        };
        let loose = points.iter().filter(is_other).filter(has_company);
        limbs.doubts.extend(loose.map(|&position| Shape::Sphere { position, radius: LOOSE_RADIUS_M }));
        limbs
    }

    pub fn doubts(&self) -> Obstacles {
        Obstacles::new(self.doubts.iter().cloned())
    }

    pub fn obstacles(&self, margin: f64) -> Obstacles {
        Obstacles::new(self.firm.iter().map(|&([a, b], radius)| Shape::Capsule { a, b, radius: radius + margin }))
    }
}

/// Four slabs about a window, in the trellis's frame.
fn unseen_trellis() -> impl Iterator<Item = Bounds> {
    let [x, y, z] = SEEN_M;
    [[-2.0, -2.0, -x, 2.0], [x, -2.0, 2.0, 2.0], [-x, -2.0, x, -y], [-x, y, x, 2.0]]
        .into_iter()
        .map(move |[x0, y0, x1, y1]| Bounds::try_from([x0, y0, -z, x1, y1, z]).expect("it is a box"))
}

/// Points along a line.
struct Run {
    line: Line,
    /// The first and the last station.
    ends: [f64; 2],
    /// How many bins along it have a point.
    filled: usize,
}

impl Run {
    fn length(&self) -> f64 {
        self.ends[1] - self.ends[0]
    }

    fn holds(&self, point: DVec3, distance: f64) -> bool {
        self.line.is_within(distance, point) && (self.ends[0]..=self.ends[1]).contains(&self.line.station(point))
    }

    /// From how far its points lie to either side, less what the sweep adds.
    fn radius(&self, points: &[DVec3], inwards: DVec3) -> f64 {
        let across = self.line.direction.cross(inwards).normalize_or_zero();
        let mut asides: Vec<f64> = points
            .iter()
            .filter(|&&point| self.holds(point, 0.04))
            .map(|&point| (point - self.line.point).dot(across).abs())
            .collect();
        let middle = asides.len() / 2;
        (2.0 * *asides.select_nth_unstable_by(middle, f64::total_cmp).1 - FATTENING_M).max(THINNEST_M)
    }
}

/// The straight run of points through `seed`.
fn grow(points: &[DVec3], seed: DVec3) -> Option<Run> {
    let mut run: Vec<DVec3> =
        points.iter().copied().filter(|point| point.distance_squared(seed) < SEED_RADIUS_M.powi(2)).collect();
    let furthest = run.iter().max_by(|a, b| a.distance_squared(seed).total_cmp(&b.distance_squared(seed)))?;
    let (mut line, mut ends) = (Line { point: seed, direction: (furthest - seed).try_normalize()? }, [0.0; 2]);
    for _ in 0..5 {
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
    Some(Run { line, ends, filled: filled(run.iter().map(|&point| line.station(point))) })
}

/// How many bins the `stations`, which are in order, fall into.
fn filled(stations: impl Iterator<Item = f64>) -> usize {
    let mut bins: Vec<i64> = stations.map(|station| (station / BIN_M).floor() as i64).collect();
    bins.dedup();
    bins.len()
}
