//! Chooses the pose around the twig that risks least, and plans the way there.

use billhook_pipe::record::Reach;
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DQuat, DVec3};
use rand::RngExt;

use super::limbs::Limbs;
use crate::arm::{Joints, STEP_RAD, travel};
use crate::plan::{Checker, Obstacles, Pose, Rigour, Search, narrowed, shortcut};
use crate::task::{Cut, Motion, Oracle, draw_goal};

/// How far the arm keeps from the limbs, widest first, and about how often that is not enough.
pub(super) const MARGINS: [(f64, f64); 5] = [(0.03, 0.0), (0.019, 0.03), (0.011, 0.08), (0.006, 0.16), (0.001, 0.32)];
/// Poses are drawn at random until there are enough, and the best are then varied.
const DRAWS: usize = 5000;
const ENOUGH_POSES: usize = 300;
const VARIATIONS: usize = 1200;
const ENOUGH_GOALS: usize = 360;
/// So many goals each get so many ways out tried, of so many strides.
const TRIED: usize = 40;
const WAYS_OUT: usize = 12;
const STRIDES: u32 = 7;
const STRIDE_M: f64 = 0.04;
/// Where no way out is straight enough, a few goals get a search.
const SEARCHED: usize = 12;
const ROUNDS: u32 = 300;
/// Goals are within the first of the start, and the second apart.
const FURTHEST_RAD: f64 = 5.5;
const APART_RAD: f64 = 0.25;
/// The tool strays when it is this near to the trellis, or to the cutpoint's depth, away from the cutpoint.
const STANDOFF_M: f64 = 0.15;
const RISK_PER_STRAY_M: f64 = 2.0;
/// Of touching doubtful wood: with the cutter at the goal, in each step, and with any link at the goal.
const DOUBT_RISKS: [f64; 3] = [0.14, 0.035, 0.05];
/// Places on the cutter's outside, and the risk of each metre by which one goes into the trellis.
const CORNERS: [[f64; 3]; 5] =
    [[0.0, 0.04, 0.02], [0.0, -0.04, 0.02], [0.035, 0.1, -0.1], [-0.035, 0.1, -0.1], [0.0, -0.04, -0.15]];
const RISK_PER_CORNER_M: f64 = 0.6;
const RISK_AT_A_LIMIT: f64 = 0.3;
const RISK_PER_STEP: f64 = 0.004;

pub(super) struct Approach<'a> {
    pub oracle: &'a Oracle,
    pub limbs: &'a Limbs,
    pub cut: &'a Cut,
    /// The way from the robot into the row.
    pub inwards: DVec3,
    /// Tool poses that have missed.
    pub missed: &'a [DAffine3],
    pub steps_left: usize,
}

pub(super) struct Route {
    pub motion: Motion,
    /// An index into `MARGINS`.
    pub margin: usize,
    pub risk: f64,
}

/// A tool pose or its joints, with the widest margin that it keeps, and its risk apart from that.
#[derive(Clone, Copy)]
struct Choice<T> {
    at: T,
    margin: usize,
    risk: f64,
}

impl<T> Choice<T> {
    fn total(&self) -> f64 {
        self.risk + MARGINS[self.margin].1
    }
}

fn best_first<T>(choices: &mut [Choice<T>]) {
    choices.sort_by(|a, b| a.total().total_cmp(&b.total()));
}

fn jitter(size: f64, rng: &mut Rng) -> DVec3 {
    (DVec3::from(rng.random::<[f64; 3]>()) * 2.0 - 1.0) * size
}

impl Approach<'_> {
    pub fn plan(&self, start: &Joints, rng: &mut Rng) -> Option<Route> {
        let obstacles: [Obstacles; MARGINS.len()] = MARGINS.map(|(margin, _)| self.limbs.obstacles(margin));
        let checkers = obstacles.each_ref().map(|obstacles| self.oracle.checker(obstacles, DAffine3::IDENTITY));
        let widest = checkers.iter().position(|checker| checker.contact(&narrowed(start)).is_none())?;
        let doubts = self.limbs.doubts();
        let doubts = self.oracle.checker(&doubts, DAffine3::IDENTITY);
        let goals = self.goals(&checkers, &doubts, widest, start, rng);

        let mut best: Option<Route> = None;
        for (index, goal) in goals.iter().enumerate().take(TRIED) {
            for (margin, checker) in checkers.iter().enumerate().skip(goal.margin).take(2) {
                let goal = Choice { margin, ..*goal };
                // No way there can make a goal less risky than it is.
                if best.as_ref().is_some_and(|best| best.risk < goal.total() + 10.0 * RISK_PER_STEP) {
                    break;
                }
                let tidy = (0..WAYS_OUT).find_map(|turn| self.tidy_path(checker, start, &goal.at, turn, rng));
                let path = tidy.or_else(|| {
                    (best.is_none() && index < SEARCHED && margin + 1 == MARGINS.len().min(goal.margin + 2))
                        .then(|| self.searched_path(checker, start, &goal.at, rng))?
                });
                let route = path.and_then(|path| self.route([checker, &doubts], start, goal, path, rng));
                best = best.into_iter().chain(route).min_by(|a, b| a.risk.total_cmp(&b.risk));
            }
        }
        best
    }

    fn route(
        &self,
        [checker, doubts]: [&Checker; 2],
        start: &Joints,
        goal: Choice<Joints>,
        mut path: Vec<Pose>,
        rng: &mut Rng,
    ) -> Option<Route> {
        // The last edge leads straight into the jaws, and stays as it is.
        let last = path.pop()?;
        (0..2).for_each(|_| shortcut(checker, &mut path, rng));
        let corners: Vec<Joints> =
            [*start].into_iter().chain(path[1..].iter().chain([&last]).map(|pose| pose.map(f64::from))).collect();
        let motion = Motion::along(&self.oracle.robot, &corners);
        // The camera has seen the wood about the cutpoint, and little elsewhere.
        let astray = |joints: &Joints| {
            let tip = self.oracle.robot.base_from_tool(joints).translation;
            let (offset, past_trellis) =
                (tip - self.cut.point, self.limbs.planes_from_base.map_or(-1.0, |frame| frame.transform_point3(tip).z));
            (offset.dot(self.inwards).max(past_trellis) + STANDOFF_M).min(offset.length() - 0.25).max(0.0)
        };
        let brushes = motion.joints.iter().filter(|joints| doubts.contact(&narrowed(joints)).is_some()).count();
        let risk = goal.total()
            + DOUBT_RISKS[1] * brushes as f64
            + RISK_PER_STEP * motion.twists.len() as f64
            + RISK_PER_STRAY_M * motion.joints.iter().map(astray).fold(0.0, f64::max);
        (motion.twists.len() <= self.steps_left).then_some(Route { motion, margin: goal.margin, risk })
    }

    /// Found backwards: out of the jaws, then along one line while turning a little, until the start is in plain sight.
    fn tidy_path(
        &self,
        checker: &Checker,
        start: &Joints,
        goal: &Joints,
        turn: usize,
        rng: &mut Rng,
    ) -> Option<Vec<Pose>> {
        let (robot, wildness) = (&self.oracle.robot, (turn as f64 / 4.0).min(1.0));
        let (mut pose, mut joints, mut path) = (robot.base_from_tool(goal), *goal, vec![narrowed(goal)]);
        let out =
            -(pose.z_axis.lerp(self.inwards, wildness * rng.random::<f64>()) + jitter(0.3 * wildness, rng)).normalize();
        let swing = DQuat::from_scaled_axis(
            pose.z_axis.cross(self.inwards) * (0.2 * wildness * rng.random::<f64>()) + jitter(0.06 * wildness, rng),
        );
        for stride in 0..STRIDES {
            // The twig is thin wood, so the jaws may brush it on their way.
            let (turn, shift) =
                if stride == 0 { (DQuat::IDENTITY, -pose.z_axis * 0.02) } else { (swing, out * STRIDE_M) };
            pose =
                DAffine3::from_mat3_translation(glam::DMat3::from_quat(turn) * pose.matrix3, pose.translation + shift);
            let next = robot.nearest_solution(pose, &joints).filter(|next| {
                travel(next, &joints) < 4.0 * STEP_RAD && checker.samples_clear(&narrowed(&joints), &narrowed(next))
            })?;
            joints = next;
            path.push(narrowed(&joints));
            if checker.samples_clear(&narrowed(start), &narrowed(&joints)) {
                path.push(narrowed(start));
                path.reverse();
                return path.windows(2).all(|edge| checker.proves_clear(&edge[0], &edge[1])).then_some(path);
            }
        }
        None
    }

    fn searched_path(&self, checker: &Checker, start: &Joints, goal: &Joints, rng: &mut Rng) -> Option<Vec<Pose>> {
        let mut search = Search::new(checker, narrowed(start), Rigour::Proved);
        search.add_goal(narrowed(goal), self.oracle.way_out(*goal)).or_else(|| search.run(ROUNDS, rng))
    }

    /// Least risk first.
    fn goals(
        &self,
        checkers: &[Checker],
        doubts: &Checker,
        widest: usize,
        start: &Joints,
        rng: &mut Rng,
    ) -> Vec<Choice<Joints>> {
        let narrowest = &checkers[checkers.len() - 1];
        let judge = |at: DAffine3| {
            let risk = self.oracle.has_room(narrowest, at).then(|| self.pose_risk(at))??
                + if self.oracle.has_room(doubts, at) { 0.0 } else { DOUBT_RISKS[0] };
            Some(Choice {
                at,
                margin: (widest..checkers.len()).find(|&margin| self.oracle.has_room(&checkers[margin], at))?,
                risk,
            })
        };
        let draw = |_| {
            judge(
                draw_goal(self.cut, self.inwards, rng.random::<f64>().sqrt().sqrt() * 0.95, rng)
                    * DAffine3::from_translation(DVec3::Z * 0.008),
            )
        };
        let mut poses: Vec<Choice<DAffine3>> = (0..DRAWS).filter_map(draw).take(ENOUGH_POSES).collect();
        for _ in 0..if poses.is_empty() { 0 } else { 4 } {
            best_first(&mut poses);
            let elite = poses.len().min(40);
            for variation in 0..VARIATIONS / 4 {
                let nudge = DAffine3::from_rotation_translation(
                    DQuat::from_scaled_axis(jitter(0.12, rng)),
                    jitter(1.0, rng) * DVec3::new(0.012, 0.007, 0.004),
                );
                let parent = poses[variation % elite];
                poses.extend(judge(parent.at * nudge).filter(|child| child.total() < parent.total()));
            }
        }
        best_first(&mut poses);

        let mut goals = Vec::new();
        for pose in &poses {
            for at in self.oracle.robot.solutions(pose.at, start).filter(|joints| travel(joints, start) < FURTHEST_RAD)
            {
                let is_clear = |checker: &Checker| checker.contact(&narrowed(&at)).is_none();
                let margin = is_clear(narrowest)
                    .then(|| (pose.margin..checkers.len()).find(|&margin| is_clear(&checkers[margin])))
                    .flatten();
                goals.extend(margin.map(|margin| Choice {
                    at,
                    margin,
                    risk: pose.risk + self.arm_risk(&at, start) + if is_clear(doubts) { 0.0 } else { DOUBT_RISKS[2] },
                }));
            }
            if goals.len() >= ENOUGH_GOALS {
                break;
            }
        }
        best_first(&mut goals);
        // Goals that are nearly one would all fail for one reason.
        let mut distinct: Vec<Choice<Joints>> = Vec::new();
        goals.into_iter().for_each(|goal| {
            distinct.extend(distinct.iter().all(|kept| travel(&kept.at, &goal.at) > APART_RAD).then_some(goal))
        });
        distinct
    }

    /// The estimate of the twig is a few degrees and millimetres off, so a pose near a tolerance may miss.
    fn pose_risk(&self, pose: DAffine3) -> Option<f64> {
        let errors = Some(self.cut.errors(pose)).filter(|errors| errors.is_success())?;
        let shares = [errors.reach_m, errors.pointing_rad, errors.perpendicular_rad]
            .into_iter()
            .zip(Reach::LIMITS)
            .map(|(error, limit)| error / limit);
        let (point, direction) =
            (pose.inverse().transform_point3(self.cut.point), pose.matrix3.transpose() * self.cut.direction);
        // Where the twig crosses the mouth, as shares of the way from its middle to the jaws and to their tips.
        let crossing = point - direction * (point.x / direction.x);
        let in_mouth = [(crossing.y - 0.004) / 0.028, (crossing.z + 0.015) / 0.025];
        let is_like = |missed: &&DAffine3| {
            missed.x_axis.dot(pose.x_axis).abs() > 0.97 && missed.translation.distance(pose.translation) < 0.025
        };
        let behind = (pose.transform_point3(DVec3::NEG_Z * 0.19) - self.cut.point).dot(self.inwards);
        let near_limits: f64 = shares.chain(in_mouth).map(|share| RISK_AT_A_LIMIT * share.powi(8)).sum();
        // Whatever was missed lies in the trellis, so the less of the cutter goes through it the better.
        let through = self.limbs.planes_from_base.map_or(0.0, |frame| {
            let depth = |corner: DVec3| frame.transform_point3(pose.transform_point3(corner)).z;
            CORNERS.into_iter().map(|corner| (depth(corner.into()) + 0.04).clamp(0.0, 0.07)).sum()
        });
        Some(
            near_limits
                + RISK_PER_CORNER_M * through
                + 0.2 * self.missed.iter().filter(is_like).count() as f64
                + 0.5 * (behind + 0.15).max(0.0),
        )
    }

    /// Links that go deep into the row, or far round, may meet wood that the camera never saw.
    fn arm_risk(&self, joints: &Joints, start: &Joints) -> f64 {
        let depth = |frame: &DAffine3| ((frame.translation - self.cut.point).dot(self.inwards) + 0.2).max(0.0);
        0.3 * self.oracle.robot.chain.frames(joints)[3..6].iter().map(depth).sum::<f64>() + 0.03 * travel(joints, start)
    }
}
