//! The paper's oracle: RRT-Connect, with the true scene, to poses that succeed.

use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec3};

use super::Cut;
use super::goals::draw_goal;
use crate::arm::{Body, Joints, Link, Robot, travel};
use crate::plan::{Checker, Figure, Obstacles, Pose, Rigour, Search, narrowed, shortcut};

/// A search alternates between goals and samples. Each search has one more turn than the last.
const FIRST_TURNS: u32 = 4;
const DRAWS_PER_TURN: u32 = 3000;
const SOLVES_PER_TURN: u32 = 500;
const GOALS_PER_TURN: u32 = 4;
const ROUNDS_PER_TURN: u32 = 300;
/// How far back, along its pointing, the tool is at each pose of a goal's way out.
const WAY_OUT_M: [f64; 2] = [0.04, 0.12];
/// The cutter's mouth is never further than this from the shoulder.
const STRETCH_M: f64 = 1.25;

pub struct Oracle {
    pub robot: Robot,
    figure: Figure,
    /// The tool alone, as if its flange were the base. Most goals fail on it, before any kinematics.
    tool: Figure,
    /// The robot without its cart, and free to touch itself.
    pub(crate) bare: Figure,
}

/// One cutpoint's goals, as they are drawn.
struct Goals<'a> {
    oracle: &'a Oracle,
    checker: &'a Checker<'a>,
    scene_from_base: DAffine3,
    start: &'a Joints,
    cut: &'a Cut,
    draws: u32,
    /// How many draws had room for the tool, had joints, and were clear.
    passed: [u32; 3],
}

impl Oracle {
    pub const NAME: &str = "rrt-connect";
    /// So many searches take some seconds, when all fail.
    pub const THOROUGH: u32 = 30;
    pub(crate) const BRIEF: u32 = 2;

    pub fn new(robot: Robot) -> Self {
        let tool = Body { links: vec![Link { frame: 0, ..robot.body.links[6].clone() }], ..Body::default() };
        let bare = Body { links: robot.body.links.clone(), ..Body::default() };
        let [figure, tool, bare] = [&robot.body, &tool, &bare].map(|body| Figure::new(&robot.chain, body));
        Self { figure, tool, bare, robot }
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
        searches: u32,
        rng: &mut Rng,
    ) -> Result<Vec<Joints>, String> {
        let distance = scene_from_base.transform_point3(self.robot.chain.origins[0].translation).distance(cut.point);
        if distance > STRETCH_M {
            return Err(format!("the cutpoint is {distance:.2} m from the shoulder, beyond the arm's reach"));
        }
        let mut goals = Goals { oracle: self, checker, scene_from_base, start, cut, draws: 0, passed: [0; 3] };
        // Starting over sheds the goals that lie in closed pockets, whose trees would take all the samples.
        let found = (FIRST_TURNS..FIRST_TURNS + searches).find_map(|turns| {
            let mut search = Search::new(checker, narrowed(start), Rigour::Proved);
            (0..turns).find_map(|_| goals.add_some(&mut search, rng).or_else(|| search.run(ROUNDS_PER_TURN, rng)))
        });
        let mut path = found.ok_or_else(|| match goals.passed {
            [0, ..] => "the cutter has no room in any pose that would succeed".to_owned(),
            [_, 0, _] => "the arm can't put the cutter where it has room".to_owned(),
            [.., 0] => "the arm touches something in every pose that would succeed".to_owned(),
            [.., clear] => format!("no clear path was found to any of {clear} clear poses"),
        })?;
        shortcut(checker, &mut path, rng);
        Ok([*start].into_iter().chain(path[1..].iter().map(|pose| pose.map(f64::from))).collect())
    }

    /// Whether the tool alone is clear at a pose.
    pub(crate) fn has_room(&self, checker: &Checker, scene_from_tool: DAffine3) -> bool {
        checker
            .for_other(&self.tool, scene_from_tool * self.robot.flange_from_tool.inverse())
            .contact(&[0.0; 6])
            .is_none()
    }

    /// Straight back from a goal. A search alone would take long to slide the branch out from between the jaws.
    pub(crate) fn way_out(&self, goal: Joints) -> impl Iterator<Item = Pose> {
        let base_from_tool = self.robot.base_from_tool(&goal);
        WAY_OUT_M.into_iter().map_while(move |back| {
            self.robot
                .nearest_solution(base_from_tool * DAffine3::from_translation(DVec3::NEG_Z * back), &goal)
                .as_ref()
                .map(narrowed)
        })
    }
}

impl Goals<'_> {
    /// Gives the search a few more goals, and gives a path if one of them is in plain sight.
    fn add_some(&mut self, search: &mut Search, rng: &mut Rng) -> Option<Vec<Pose>> {
        let Self { oracle, checker, scene_from_base, start, cut, passed: before, .. } = *self;
        let robot = &oracle.robot;
        let succeeds =
            |goal: &Pose| cut.errors(scene_from_base * robot.base_from_tool(&goal.map(f64::from))).is_success();
        let pointing = (scene_from_base * robot.base_from_tool(start)).z_axis;
        for _ in 0..DRAWS_PER_TURN {
            if self.passed[0] >= before[0] + SOLVES_PER_TURN || self.passed[2] >= before[2] + GOALS_PER_TURN {
                break;
            }
            self.draws += 1;
            // The first goals are the best aligned.
            let scene_from_tool = draw_goal(cut, pointing, (f64::from(self.draws) / 30.0).min(0.99), rng);
            if !oracle.has_room(checker, scene_from_tool) {
                continue;
            }
            let mut solutions: Vec<Joints> =
                robot.solutions(scene_from_base.inverse() * scene_from_tool, start).collect();
            solutions.sort_by(|a, b| travel(a, start).total_cmp(&travel(b, start)));
            self.passed[0] += 1;
            self.passed[1] += u32::from(!solutions.is_empty());
            for goal in solutions.iter().map(narrowed).filter(|goal| succeeds(goal) && checker.contact(goal).is_none())
            {
                self.passed[2] += 1;
                if let Some(path) = search.add_goal(goal, oracle.way_out(goal.map(f64::from))) {
                    return Some(path);
                }
            }
        }
        None
    }
}
