//! The paper's oracle: RRT-Connect, with the true scene, to poses that succeed.

use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec3};

use super::Cut;
use super::goals::draw_goal;
use crate::arm::{Joints, Robot};
use crate::plan::{Checker, Figure, Obstacles, Pose, Rigour, Search, shortcut};

/// The search alternates between goals and samples for this many turns, so a failure has a fixed cost.
const TURNS: u32 = 60;
const POSES_PER_TURN: u32 = 100;
const GOALS_PER_TURN: u32 = 4;
const ROUNDS_PER_TURN: u32 = 400;
/// How far back, along its pointing, the tool is at each pose of a goal's way out.
const WAY_OUT_M: [f64; 2] = [0.04, 0.12];
/// No pose of the tool's is further than this from the shoulder.
const STRETCH_M: f64 = 1.25;

pub struct Oracle {
    pub robot: Robot,
    figure: Figure,
}

impl Oracle {
    pub const NAME: &str = "rrt-connect";

    pub fn new(robot: Robot) -> Self {
        Self { figure: Figure::new(&robot.chain, &robot.body), robot }
    }

    pub fn checker<'a>(&'a self, obstacles: &'a Obstacles, scene_from_base: DAffine3) -> Checker<'a> {
        Checker::new(&self.figure, obstacles, scene_from_base, self.robot.clearance)
    }

    /// The corners of a path that is proved clear, or why there is none. `start` must be clear.
    pub fn plan(
        &self,
        checker: &Checker,
        scene_from_base: DAffine3,
        start: &Joints,
        cut: &Cut,
        rng: &mut Rng,
    ) -> Result<Vec<Joints>, String> {
        let (robot, base_from_scene) = (&self.robot, scene_from_base.inverse());
        let distance = base_from_scene.transform_point3(cut.point).distance(robot.chain.origins[0].translation);
        if distance > STRETCH_M {
            return Err(format!("the cutpoint is {distance:.2} m from the shoulder, beyond the arm's reach"));
        }
        let pointing = (scene_from_base * robot.base_from_tool(start)).z_axis;
        let mut search = Search::new(checker, narrowed(start), Rigour::Proved);
        let (mut solved, mut goals) = (false, 0);
        let mut turn = |turn: u32| {
            let enough = goals + GOALS_PER_TURN;
            for draw in 0..POSES_PER_TURN {
                // The first goals are the best aligned.
                let freedom = (f64::from(turn * POSES_PER_TURN + draw + 1) / 30.0).min(0.98);
                let scene_from_tool = draw_goal(cut, pointing, freedom, rng);
                if goals >= enough {
                    break;
                } else if !cut.errors(scene_from_tool).is_success() {
                    continue;
                }
                let mut solutions: Vec<Joints> = robot.solutions(base_from_scene * scene_from_tool, start).collect();
                solutions.sort_by(|a, b| travel(a, start).total_cmp(&travel(b, start)));
                solved |= !solutions.is_empty();
                // Judged again as rounded, which is how it will be reached.
                let succeeds =
                    |goal: &Pose| cut.errors(scene_from_base * robot.base_from_tool(&goal.map(f64::from))).is_success();
                for goal in
                    solutions.iter().map(narrowed).filter(|goal| checker.contact(goal).is_none() && succeeds(goal))
                {
                    goals += 1;
                    if let Some(path) = search.add_goal(goal, self.way_out(goal.map(f64::from))) {
                        return Some(path);
                    }
                }
            }
            search.run(ROUNDS_PER_TURN, rng)
        };
        match (0..TURNS).find_map(&mut turn) {
            Some(mut path) => {
                shortcut(checker, &mut path, rng);
                Ok([*start].into_iter().chain(path[1..].iter().map(|pose| pose.map(f64::from))).collect())
            }
            None if !solved => Err("the arm can't put the cutter in any pose that would succeed".into()),
            None if goals == 0 => Err("every pose that would succeed touches something".into()),
            None => Err(format!("no clear path was found to any of {goals} clear poses")),
        }
    }

    /// Straight back from a goal. A search alone would take long to slide the branch out from between the jaws.
    fn way_out(&self, goal: Joints) -> impl Iterator<Item = Pose> {
        let base_from_tool = self.robot.base_from_tool(&goal);
        WAY_OUT_M.into_iter().map_while(move |back| {
            let solutions =
                self.robot.solutions(base_from_tool * DAffine3::from_translation(DVec3::NEG_Z * back), &goal);
            solutions.min_by(|a, b| travel(a, &goal).total_cmp(&travel(b, &goal))).as_ref().map(narrowed)
        })
    }
}

fn narrowed(joints: &Joints) -> Pose {
    joints.map(|angle| angle as f32)
}

fn travel(a: &Joints, b: &Joints) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}
