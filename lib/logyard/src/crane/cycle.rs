//! The state machine of the paper's section IV-A, for simulated and real cranes alike.

use anyhow::{Context, Result, anyhow, ensure};
use billhook_cloud::Bounds;
use billhook_pipe::record::Grasp;
use billhook_site::{Crane, Site, Trailer};
use glam::{DVec2, DVec3};

use super::{Joints, Kinematics, Trajectory, Yard};

const DESCEND_M_PER_S: f64 = 0.5;
const LIFT_M_PER_S: f64 = 0.9;
/// Enough to keep the tip within a millimetre or two of a vertical, and a centimetre of a level.
const LEGS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Gaze,
    Hover,
    Align,
    Descend,
    Close,
    Lift,
    Carry,
    Lower,
    Release,
    Rise,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// What a cycle needs of a crane.
pub trait Machine {
    /// Returns once the crane is at rest at the trajectory's end.
    fn follow(&mut self, phase: Phase, trajectory: &Trajectory) -> Result<()>;

    fn tongs(&mut self, close: bool) -> Result<()>;
}

/// What came of a cycle. `None` is what a machine can't measure.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    pub held: Option<u64>,
    pub deposited: Option<u64>,
    pub empty: Option<bool>,
    pub knocked_off: Option<u64>,
    pub remaining: Option<u64>,
    pub alignment: Option<f64>,
    pub stability: Option<f64>,
}

/// Motions that are worked out whole, so that a refusal always comes before the first of them.
#[derive(Clone)]
pub struct Plan<'a> {
    crane: &'a Crane,
    /// The tongs' phases have no trajectory.
    pub(crate) steps: Vec<(Phase, Option<Trajectory>)>,
    pub end: Joints,
}

impl<'a> Plan<'a> {
    fn at(site: &'a Site, end: Joints) -> Self {
        Self { crane: &site.crane, steps: Vec::new(), end }
    }

    /// To the viewing pose.
    pub fn gaze(site: &'a Site, from: Joints) -> Self {
        Self::at(site, from).travel(Phase::Gaze, Kinematics(&site.crane).gaze_pose())
    }

    /// The target, raised to the lowest allowed command if it was below, or why it is refused.
    pub fn allowed(site: &Site, mut grasp: Grasp) -> Result<Grasp> {
        let yard = Yard::of(site);
        yard.check_inside(&grasp)?;
        grasp.position[2] = yard.clamp_z(grasp.position[2]);
        Self::descent(&site.crane, &grasp).map(|_| grasp)
    }

    /// The way straight down to `grasp`, from hovering to closing, or why the crane can't reach it.
    pub(crate) fn descent(crane: &Crane, grasp: &Grasp) -> Result<Vec<Joints>> {
        let target = DVec3::from(grasp.position);
        ensure!(target.is_finite() && grasp.yaw.is_finite(), "the target {target} or its yaw is not finite");
        vertical(
            crane,
            [crane.hover, crane.standoff].map(|height| target + DVec3::Z * (height + Kinematics(crane).drop())),
            grasp.yaw,
        )
        .map_err(|why| anyhow!("the target {target:.3} is out of reach: {why}; choose one nearer the rack's middle"))
    }

    /// From hovering to lifting.
    pub fn grasp(site: &'a Site, from: Joints, grasp: &Grasp) -> Result<Self> {
        let (descent, height) = (Self::descent(&site.crane, grasp)?, site.crane.hover - site.crane.standoff);
        let over = Self::at(site, from)
            .travel(Phase::Hover, Joints { yaw: from.yaw, ..descent[0] })
            .travel(Phase::Align, descent[0]);
        Ok(over.dip([Phase::Descend, Phase::Close, Phase::Lift], descent, height))
    }

    /// Up to the carrying height, if the load hangs lower, and then level to over a bin.
    pub fn carry(site: &'a Site, from: Joints, trailer: &Trailer, bin: &Bounds) -> Result<Self> {
        let (arm, mut plan) = (Kinematics(&site.crane), Self::at(site, from));
        let tip = arm.tip(&from);
        let carrying_z = tip.z.max(trailer.carry_z + arm.drop());
        if carrying_z > tip.z {
            let raised = arm.solve(
                tip.with_z(carrying_z),
                from.tong_axis(),
                arm.telescope_for(tip.with_z(carrying_z)).max(from.telescope),
            );
            plan = plan.travel(
                Phase::Lift,
                Joints {
                    yaw: from.yaw,
                    ..raised.map_err(|why| anyhow!("the load can't be raised to carry_z: {why}"))?
                },
            );
        }
        // From a tall pile, a near bin may be out of reach at that height. carry_z clears everything too.
        let over = |z| into_bin(&site.crane, trailer, bin, z, bin.min.z);
        Ok(plan.travel(Phase::Carry, over(carrying_z).or_else(|_| over(trailer.carry_z + arm.drop()))?[0]))
    }

    /// From over a bin, down to just over its fill, and back.
    pub fn release(site: &'a Site, from: Joints, trailer: &Trailer, bin: &Bounds, fill_z: f64) -> Result<Self> {
        let (arm, plan) = (Kinematics(&site.crane), Self::at(site, from));
        let descent = into_bin(&site.crane, trailer, bin, arm.tip(&from).z, fill_z)?;
        let height = arm.tip(&from).z - arm.tip(&descent[LEGS]).z;
        Ok(plan.dip([Phase::Lower, Phase::Release, Phase::Rise], descent, height))
    }

    /// Swings and reaches evenly, while the tip's height goes straight from where it is to where it will be.
    fn travel(mut self, phase: Phase, to: Joints) -> Self {
        let (arm, from) = (Kinematics(self.crane), self.end);
        let [start, goal] =
            [from, to].map(|joints| arm.tip(&joints)).map(|tip| DVec2::new(tip.truncate().length(), tip.z));
        let waypoint = |leg: usize| {
            let (even, place) =
                (from.towards(to, leg as f64 / LEGS as f64), start.lerp(goal, leg as f64 / LEGS as f64));
            // A measured telescope may read just past its stop.
            let telescope = even.telescope.clamp(self.crane.telescope.min, self.crane.telescope.max);
            let level = arm.solve(DVec3::new(0.0, place.x, place.y), 0.0, telescope);
            level.map_or(even, |level| Joints { boom: level.boom, stick: level.stick, ..even })
        };
        let waypoints = [from].into_iter().chain((1..LEGS).map(waypoint)).chain([to]).collect();
        self.steps.push((phase, Some(Trajectory::through(self.crane, waypoints, 0.0))));
        Self { end: to, ..self }
    }

    fn dip(mut self, [down, tongs, up]: [Phase; 3], descent: Vec<Joints>, height: f64) -> Self {
        let ascent = descent.iter().rev().copied().collect();
        let [descent, ascent] = [(descent, DESCEND_M_PER_S), (ascent, LIFT_M_PER_S)]
            .map(|(waypoints, speed)| Some(Trajectory::through(self.crane, waypoints, height / speed)));
        self.steps.extend([(down, descent), (tongs, None), (up, ascent)]);
        self
    }

    pub fn run(&self, machine: &mut impl Machine) -> Result<()> {
        self.steps.iter().try_for_each(|(phase, trajectory)| {
            match trajectory {
                Some(trajectory) => machine.follow(*phase, trajectory),
                None => machine.tongs(*phase == Phase::Close),
            }
            .context(*phase)
        })
    }
}

/// The telescope is slow, so it is set once, at the top.
fn vertical(crane: &Crane, [top, bottom]: [DVec3; 2], tong_axis: f64) -> Result<Vec<Joints>, String> {
    let telescope = Kinematics(crane).telescope_for(top).max(Kinematics(crane).telescope_for(bottom));
    straight(crane, [top, bottom], tong_axis, telescope)
}

fn straight(crane: &Crane, [from, to]: [DVec3; 2], tong_axis: f64, telescope: f64) -> Result<Vec<Joints>, String> {
    (0..=LEGS)
        .map(|leg| Kinematics(crane).solve(from.lerp(to, leg as f64 / LEGS as f64), tong_axis, telescope))
        .collect()
}

/// With the telescope that would serve down to the bin's floor, so that every fill has the same top.
fn into_bin(crane: &Crane, trailer: &Trailer, bin: &Bounds, tip_z: f64, fill_z: f64) -> Result<Vec<Joints>> {
    let tips = |fill_z: f64| {
        [tip_z, tip_z.min(fill_z + trailer.release + Kinematics(crane).drop())].map(|z| bin.centre().with_z(z))
    };
    vertical(crane, tips(bin.min.z), trailer.yaw)
        .and_then(|deepest| straight(crane, tips(fill_z.max(bin.min.z)), trailer.yaw, deepest[0].telescope))
        .map_err(|why| anyhow!("the bin at {:.2} is out of reach: {why}; check yard.trailer", bin.centre()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Checks every motion against the limits, and notes where the tongs last moved.
    struct Inspector<'a> {
        crane: &'a Crane,
        joints: Joints,
        closed_at: Option<Joints>,
    }

    impl Machine for Inspector<'_> {
        fn follow(&mut self, phase: Phase, trajectory: &Trajectory) -> Result<()> {
            let (height, lowest) = (Kinematics(self.crane).tip(&self.joints).z, 1.9 + Kinematics(self.crane).drop());
            for next in trajectory.clone().split(6.0).iter().flat_map(|part| part.rows(0.02)).map(Joints::from) {
                ensure!(
                    phase != Phase::Carry
                        || (lowest - 0.02..height + 0.02).contains(&Kinematics(self.crane).tip(&next).z),
                    "it leaves the heights  between {lowest} and {height}"
                );
                for (i, (name, joint)) in self.crane.joints().into_iter().enumerate() {
                    let (from, to) = (self.joints.to_array()[i], next.to_array()[i]);
                    ensure!((joint.min - 1e-9..=joint.max + 1e-9).contains(&to), "{name} is at {to}");
                    ensure!((to - from).abs() <= joint.speed * 0.02 + 1e-12, "{name} jumps from {from} to {to}");
                }
                self.joints = next;
            }
            Ok(())
        }

        fn tongs(&mut self, _: bool) -> Result<()> {
            self.closed_at = Some(self.joints);
            Ok(())
        }
    }

    fn at(position: [f64; 3]) -> Grasp {
        Grasp { position, yaw: 0.2, z_raw: None, score: None }
    }

    #[test]
    fn a_bad_target_is_refused_with_its_cause() {
        let site = Site::testbed();
        for (position, cause) in [
            ([-4.364, -1.5, -1.0], "the slew would be at 1.902"),
            ([-5.3, 5.3, -1.0], "the arm is 7.01 m long"),
            ([-4.364, 2.0, -1.31], "outside the action box"),
            ([f64::NAN, 2.0, -1.0], "outside the action box"),
        ] {
            let message = Plan::allowed(&site, at(position)).err().unwrap().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cycle_keeps_to_the_limits_and_closes_over_its_target(position in [-4.45..-4.2, -0.7..5.0, -1.3..0.1]) {
            let site = Site::testbed();
            let arm = Kinematics(&site.crane);
            let mut inspector = Inspector { crane: &site.crane, joints: arm.gaze_pose(), closed_at: None };
            Plan::grasp(&site, inspector.joints, &Plan::allowed(&site, at(position)).unwrap()).unwrap().run(&mut inspector).unwrap();
            let closing_tip = DVec3::from(position).max(DVec3::new(-9.0, -9.0, -1.2)) + DVec3::Z * 1.015;
            prop_assert!(arm.tip(&inspector.closed_at.unwrap()).abs_diff_eq(closing_tip, 1e-9));
            prop_assert!(arm.tip(&inspector.joints).abs_diff_eq(closing_tip + DVec3::Z * 1.9, 1e-9));
            let bin = Bounds::try_from([-0.7, 1.5, -0.2, 0.7, 2.7, 0.7]).unwrap();
            let trailer = Trailer { bins: vec![bin], yaw: 1.5, carry_z: 1.9, release: 1.0 };
            Plan::carry(&site, inspector.joints, &trailer, &bin).unwrap().run(&mut inspector).unwrap();
            Plan::release(&site, inspector.joints, &trailer, &bin, 0.25).unwrap().run(&mut inspector).unwrap();
            prop_assert!(arm.tip(&inspector.closed_at.unwrap()).abs_diff_eq(DVec3::new(0.0, 2.1, 1.665), 1e-9));
            Plan::gaze(&site, inspector.joints).run(&mut inspector).unwrap();
        }
    }
}
