//! The state machine of the paper's section IV-A, for simulated and real cranes alike.

use anyhow::{Context, Result, anyhow, ensure};
use billhook_cloud::Cloud;
use billhook_pipe::record::Grasp;
use billhook_site::{Crane, Site};
use glam::DVec3;

use super::{Joints, Kinematics, Trajectory};
use crate::policy::Yard;

const DESCEND_M_PER_S: f64 = 0.5;
const LIFT_M_PER_S: f64 = 0.9;
/// Enough to keep the tip within a millimetre or two of the vertical.
const VERTICAL_LEGS: usize = 24;

/// What a cycle needs of a crane.
pub trait Machine {
    fn joints(&self) -> Joints;
    /// Returns once the crane is at rest at the trajectory's end.
    fn follow(&mut self, trajectory: &Trajectory) -> Result<()>;
    /// The mast camera's cloud, marked `frame camera`.
    fn capture(&mut self) -> Result<Cloud>;
    fn close_tongs(&mut self) -> Result<()>;
    /// Takes the lifted load away, and leaves the tongs open.
    fn deposit(&mut self) -> Result<Load>;
}

/// What came of a cycle. `None` is what a machine can't measure.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Load {
    pub held: Option<u64>,
    pub deposited: Option<u64>,
    pub knocked_off: Option<u64>,
    pub remaining: Option<u64>,
    pub alignment: Option<f64>,
    pub stability: Option<f64>,
}

/// GAZE: goes to the viewing pose, and takes a cloud.
pub fn gaze(crane: &Crane, machine: &mut impl Machine) -> Result<Cloud> {
    travel(crane, machine, Kinematics(crane).gaze_pose()).context("GAZE")?;
    machine.capture().context("GAZE")
}

/// A grasp whose whole path has been checked, so that a refusal always comes before any motion.
pub struct Plan<'a> {
    crane: &'a Crane,
    /// The target, raised to the lowest allowed command if it was below.
    pub grasp: Grasp,
    /// Straight down, from hovering to closing.
    descent: Vec<Joints>,
}

impl<'a> Plan<'a> {
    pub fn new(site: &'a Site, mut grasp: Grasp) -> Result<Self> {
        let yard = Yard::of(site);
        yard.check_inside(&grasp)?;
        grasp.position[2] = yard.clamp_z(grasp.position[2]);
        Ok(Self { crane: &site.crane, grasp, descent: Self::descent(&site.crane, &grasp)? })
    }

    /// The way down to `grasp`, or why the crane can't reach it.
    pub(crate) fn descent(crane: &Crane, grasp: &Grasp) -> Result<Vec<Joints>> {
        let (arm, target) = (Kinematics(crane), DVec3::from(grasp.position));
        ensure!(target.is_finite() && grasp.yaw.is_finite(), "the target {target} or its yaw is not finite");
        let [top, bottom] = [crane.hover, crane.standoff].map(|height| target + DVec3::Z * (height + arm.drop()));
        // The telescope is slow, so it is set once, while hovering.
        let telescope = arm.telescope_for(top).max(arm.telescope_for(bottom));
        let waypoint = |leg| arm.solve(top.lerp(bottom, leg as f64 / VERTICAL_LEGS as f64), grasp.yaw, telescope);
        let descent: Result<_, _> = (0..=VERTICAL_LEGS).map(waypoint).collect();
        descent.map_err(|why| {
            anyhow!("the target {target:.3} is out of reach: {why}; choose one nearer the rack's middle")
        })
    }

    pub fn run(self, machine: &mut impl Machine) -> Result<Load> {
        let (crane, hover) = (self.crane, self.descent[0]);
        let vertical =
            |waypoints, speed: f64| Trajectory::through(crane, waypoints, (crane.hover - crane.standoff) / speed);
        let ascent = self.descent.iter().rev().copied().collect();

        travel(crane, machine, Joints { yaw: machine.joints().yaw, ..hover }).context("HOVER")?;
        travel(crane, machine, hover).context("ALIGN")?;
        machine.follow(&vertical(self.descent, DESCEND_M_PER_S)).context("DESCEND")?;
        machine.close_tongs().context("CLOSE")?;
        machine.follow(&vertical(ascent, LIFT_M_PER_S)).context("LIFT")?;
        machine.deposit().context("DEPOSIT")
    }
}

fn travel(crane: &Crane, machine: &mut impl Machine, to: Joints) -> Result<()> {
    machine.follow(&Trajectory::through(crane, vec![machine.joints(), to], 0.0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Checks every motion against the limits, and notes where the tongs close.
    struct Inspector<'a> {
        crane: &'a Crane,
        joints: Joints,
        closed_at: Option<Joints>,
    }

    impl Machine for Inspector<'_> {
        fn joints(&self) -> Joints {
            self.joints
        }

        fn follow(&mut self, trajectory: &Trajectory) -> Result<()> {
            for tick in 0..=(trajectory.duration_s() / 0.02).ceil() as u32 {
                let next = trajectory.at(f64::from(tick) * 0.02);
                for (i, (name, joint)) in self.crane.joints().into_iter().enumerate() {
                    let (from, to) = (self.joints.to_array()[i], next.to_array()[i]);
                    ensure!((joint.min..=joint.max).contains(&to), "{name} is at {to}");
                    ensure!((to - from).abs() <= joint.speed * 0.02 + 1e-12, "{name} jumps from {from} to {to}");
                }
                self.joints = next;
            }
            Ok(())
        }

        fn capture(&mut self) -> Result<Cloud> {
            Ok(Cloud::default())
        }

        fn close_tongs(&mut self) -> Result<()> {
            self.closed_at = Some(self.joints);
            Ok(())
        }

        fn deposit(&mut self) -> Result<Load> {
            Ok(Load::default())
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
            let message = Plan::new(&site, at(position)).err().unwrap().to_string();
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
            Plan::new(&site, at(position)).unwrap().run(&mut inspector).unwrap();
            let closing_tip = DVec3::from(position).max(DVec3::new(-9.0, -9.0, -1.2)) + DVec3::Z * 1.015;
            prop_assert!(arm.tip(&inspector.closed_at.unwrap()).abs_diff_eq(closing_tip, 1e-9));
            prop_assert!(arm.tip(&inspector.joints).abs_diff_eq(closing_tip + DVec3::Z * 1.9, 1e-9));
            gaze(&site.crane, &mut inspector).unwrap();
        }
    }
}
