//! Chooses the pose around the twig that risks least, and plans the way there.

use billhook_pipe::record::Reach;
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec3};
use rand::RngExt;

use super::limbs::Limbs;
use crate::arm::{Joints, travel};
use crate::plan::{Checker, Obstacles, Pose, Rigour, Search, narrowed, shortcut};
use crate::task::{Cut, Oracle, draw_goal};

/// How far the arm keeps from the limbs, widest first, and about how often that is not enough.
pub(super) const MARGINS: [(f64, f64); 5] = [(0.04, 0.0), (0.026, 0.03), (0.016, 0.08), (0.009, 0.17), (0.003, 0.35)];
const DRAWS: usize = 2500;
const SOLVED: usize = 250;
const TRIED: usize = 40;
const SEARCHED: usize = 6;
const ROUNDS: u32 = 400;
/// How much deeper between the jaws the twig is put than the oracle puts it.
const BITE_M: f64 = 0.014;

pub(super) struct Approach<'a> {
    pub oracle: &'a Oracle,
    pub limbs: &'a Limbs,
    pub cut: &'a Cut,
    /// The way from the robot into the row.
    pub inwards: DVec3,
    /// Tool poses that have missed.
    pub missed: &'a [DAffine3],
}

pub(super) struct Route {
    pub corners: Vec<Joints>,
    /// An index into `MARGINS`.
    pub margin: usize,
    pub risk: f64,
}

struct Goal {
    joints: Joints,
    margin: usize,
    risk: f64,
}

impl Approach<'_> {
    pub fn plan(&self, start: &Joints, rng: &mut Rng) -> Option<Route> {
        let obstacles: [Obstacles; MARGINS.len()] = MARGINS.map(|(margin, _)| self.limbs.obstacles(margin));
        let checkers = obstacles.each_ref().map(|obstacles| self.oracle.checker(obstacles, DAffine3::IDENTITY));
        let widest = checkers.iter().position(|checker| checker.contact(&narrowed(start)).is_none())?;
        let goals = self.goals(&checkers, widest, start, rng);

        let route = |goal: &Goal, mut path: Vec<Pose>, rng: &mut Rng| {
            // The last edges lead straight into the jaws, and stay as they are.
            let last = path.split_off(path.len().saturating_sub(2).max(1));
            shortcut(&checkers[goal.margin], &mut path, rng);
            let corners = path[1..].iter().chain(&last).map(|pose| pose.map(f64::from));
            Route { corners: [*start].into_iter().chain(corners).collect(), margin: goal.margin, risk: goal.risk }
        };
        let mut searches = 0;
        goals.iter().take(TRIED).find_map(|goal| {
            let mut search = Search::new(&checkers[goal.margin], narrowed(start), Rigour::Proved);
            let direct = search.add_goal(narrowed(&goal.joints), self.oracle.way_out(goal.joints));
            let path = direct.or_else(|| {
                searches += 1;
                search.run(if searches <= SEARCHED { ROUNDS } else { 0 }, rng)
            })?;
            Some(route(goal, path, rng))
        })
    }

    /// Least risk first.
    fn goals(&self, checkers: &[Checker], widest: usize, start: &Joints, rng: &mut Rng) -> Vec<Goal> {
        let (robot, narrowest) = (&self.oracle.robot, &checkers[checkers.len() - 1]);
        let draw = |_| {
            let pose = draw_goal(self.cut, self.inwards, rng.random_range(0.3..0.92), rng)
                * DAffine3::from_translation(DVec3::Z * BITE_M);
            let risk = self.pose_risk(pose)?;
            let margin = self
                .oracle
                .has_room(narrowest, pose)
                .then(|| (widest..checkers.len()).find(|&at| self.oracle.has_room(&checkers[at], pose)))??;
            Some((pose, margin, risk))
        };
        let mut poses: Vec<_> = (0..DRAWS).filter_map(draw).collect();
        poses.sort_by(|a, b| (a.2 + MARGINS[a.1].1).total_cmp(&(b.2 + MARGINS[b.1].1)));

        let mut goals = Vec::new();
        for (pose, margin, risk) in poses {
            for joints in robot.solutions(pose, start) {
                let way_in: Vec<Pose> =
                    [narrowed(&joints)].into_iter().chain(self.oracle.way_out(joints).take(1)).collect();
                let is_clear = |checker: &Checker| way_in.iter().all(|pose| checker.contact(pose).is_none());
                if let Some(margin) = (margin..checkers.len())
                    .filter(|_| way_in.len() > 1 && is_clear(narrowest))
                    .find(|&at| is_clear(&checkers[at]))
                {
                    goals.push(Goal { joints, margin, risk: risk + MARGINS[margin].1 + self.arm_risk(&joints, start) });
                }
            }
            if goals.len() >= SOLVED {
                break;
            }
        }
        goals.sort_by(|a, b| a.risk.total_cmp(&b.risk));
        goals
    }

    /// The estimate of the twig is a few degrees and millimetres off, so a pose near a tolerance may miss.
    fn pose_risk(&self, pose: DAffine3) -> Option<f64> {
        let errors = Some(self.cut.errors(pose)).filter(|errors| errors.is_success())?;
        let shares = [errors.reach_m, errors.pointing_rad, errors.perpendicular_rad]
            .into_iter()
            .zip(Reach::LIMITS)
            .map(|(error, limit)| error / limit);
        let off_middle = pose.inverse().transform_point3(self.cut.point).y.abs();
        let is_like = |missed: &&DAffine3| missed.x_axis.dot(pose.x_axis).abs() > 0.96;
        let behind = (pose.transform_point3(DVec3::NEG_Z * 0.19) - self.cut.point).dot(self.inwards);
        Some(
            shares.map(|share| 0.25 * share.powi(6)).sum::<f64>()
                + off_middle
                + 0.3 * self.missed.iter().filter(is_like).count() as f64
                + 0.6 * (behind + 0.15).max(0.0),
        )
    }

    /// Links that go deep into the row, or far round, may meet wood that the camera never saw.
    fn arm_risk(&self, joints: &Joints, start: &Joints) -> f64 {
        let depth = |frame: &DAffine3| ((frame.translation - self.cut.point).dot(self.inwards) + 0.2).max(0.0);
        0.5 * self.oracle.robot.chain.frames(joints)[3..6].iter().map(depth).sum::<f64>() + 0.03 * travel(joints, start)
    }
}
