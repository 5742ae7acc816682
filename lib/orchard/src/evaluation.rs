//! The paper's evaluation set: 1,000 directions, each at 3 places, on 100 trees.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use billhook_pipe::seed;
use glam::{DVec2, DVec3};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::rig::Attempt;
use crate::task::{Cut, Oracle, Scene, place_base};
use crate::tree::{Architecture, PAPER_MIN_LENGTH_M, Row, Stretch};

const DIRECTIONS: u64 = 1000;
const PLACES: u64 = 3;
/// The directions are visited by this stride, so that a short run is spread over them too.
const STRIDE: u64 = 617;
/// The target's tree stands in the middle of this many, which gives it neighbours beside and behind.
const ROW_TREES: usize = 5;
/// A branch is drawn from the ones that match a direction best.
const MATCHES: usize = 24;
/// A branch that grows the opposite way matches too, but counts as this much further off.
const OPPOSITE_COS: f64 = 0.004;
/// The authors' trees are sunk by up to 2 m, so this is the highest that a cutpoint can be.
const HEIGHTS_M: std::ops::Range<f64> = 0.86..3.5;

pub struct EvaluationSet {
    seed: u64,
    rows: Vec<(Arc<Row>, OnceLock<Scene>)>,
    stretches: Vec<(usize, Stretch)>,
}

impl EvaluationSet {
    pub const TREES: u16 = 100;

    pub fn new(plan: &Architecture, seed: u64, trees: u16) -> Result<Self> {
        let grow = |tree| (Arc::new(Self::row(plan, seed, tree)), OnceLock::new());
        let rows: Vec<(Arc<Row>, _)> = (0..u64::from(trees)).into_par_iter().map(grow).collect();
        let mut stretches = Vec::new();
        for (tree, (row, _)) in rows.iter().enumerate() {
            let is_target = |one: &Stretch| {
                row.branches[one.branch].tree == Some(row.middle.0) && HEIGHTS_M.contains(&one.middle.z)
            };
            stretches.extend(row.stretches(PAPER_MIN_LENGTH_M).filter(is_target).map(|stretch| (tree, stretch)));
        }
        ensure!(!stretches.is_empty(), "architecture {} has no shoot of 12.5 cm between 0.86 and 3.5 m up", plan.name);
        Ok(Self { seed, rows, stretches })
    }

    pub fn row(plan: &Architecture, seed: u64, tree: u64) -> Row {
        Row::grow(plan, ROW_TREES, seed, tree)
    }

    /// An episode's tree, and what is to be done there.
    pub fn problem<'a>(&'a self, oracle: &'a Oracle, episode: u64) -> Result<(u64, Attempt<'a>)> {
        let direction = fibonacci_direction(episode / PLACES % DIRECTIONS * STRIDE % DIRECTIONS);
        let mut matches: Vec<(f64, usize)> = Vec::with_capacity(MATCHES + 1);
        for (index, (_, stretch)) in self.stretches.iter().enumerate() {
            let cos = stretch.direction.dot(direction);
            let fit = cos.max(-cos - OPPOSITE_COS);
            if matches.len() < MATCHES || fit > matches[MATCHES - 1].0 {
                matches.insert(matches.partition_point(|other| other.0 >= fit), (fit, index));
                matches.truncate(MATCHES);
            }
        }
        let rng = &mut seed::stream(self.seed, "problem", &[episode]);
        let draw = |_| {
            let (tree, Stretch { branch, middle, direction }) = self.stretches[matches.choose(rng)?.1];
            let (row, scene) = &self.rows[tree];
            let scene = scene.get_or_init(|| Scene::of_row(row.clone()));
            let scene_from_base = place_base(oracle, scene, middle, &oracle.robot.home, rng)?;
            let cut = Cut { point: middle, direction, axis: row.branches[branch].axis.clone() };
            Some((
                tree as u64,
                Attempt { oracle, scene, scene_from_base, start: oracle.robot.home, cut, seed: self.seed, episode },
            ))
        };
        (0..10 * MATCHES).find_map(draw).context("wherever the robot is put, its home pose touches the tree or itself")
    }
}

fn fibonacci_direction(index: u64) -> DVec3 {
    let z = 1.0 - (2 * index + 1) as f64 / DIRECTIONS as f64;
    let golden_rad = std::f64::consts::PI * (3.0 - 5_f64.sqrt());
    (DVec2::from_angle(golden_rad * index as f64) * (1.0 - z * z).sqrt()).extend(z)
}
