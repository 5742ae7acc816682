//! Where a real crane may go. Every row of every motion is checked against it before the first is sent.

use anyhow::{Context, Result, ensure};
use billhook_cloud::Bounds;
use billhook_site::{Site, Yardwork};
use billhook_wire::plc::PERIOD_S;
use glam::{DVec2, DVec3};

use super::{Joints, Kinematics, Phase, Plan};

/// The slew's encoder breaks at 1.82 rad, whatever a site says.
const SLEW_LIMIT_RAD: f64 = 1.745;
const BOOM_RADIUS_M: f64 = 0.25;
/// A grapple with its load: half its length along the logs, half its width, and how far it hangs under its origin.
const LOAD_M: DVec3 = DVec3::new(1.5, 0.85, 0.9);

pub(crate) struct Envelope<'a> {
    pub site: &'a Site,
    pub yard: &'a Yardwork,
}

impl Envelope<'_> {
    pub fn check(&self, plan: &Plan) -> Result<()> {
        for (phase, trajectory) in &plan.steps {
            let rows = trajectory.iter().flat_map(|trajectory| trajectory.rows(PERIOD_S)).collect::<Vec<_>>();
            for (at, row) in rows.iter().enumerate() {
                let checked = self
                    .check_joints(&rows[0], &rows[at.saturating_sub(1)], row)
                    .and_then(|()| self.check_room(*phase, &(*row).into()));
                checked.with_context(|| format!("refused, since in {phase}"))?;
            }
        }
        Ok(())
    }

    /// A joint that starts a little outside its limits may only come back.
    fn check_joints(&self, first: &[f64; 5], before: &[f64; 5], row: &[f64; 5]) -> Result<()> {
        for (i, (name, joint)) in self.site.crane.joints().into_iter().enumerate() {
            let limit = if i == 0 { SLEW_LIMIT_RAD } else { f64::MAX };
            let (min, max) = (joint.min.max(-limit), joint.max.min(limit));
            let allowed = min.min(first[i]).max(min - 0.05) - 1e-9..=max.max(first[i]).min(max + 0.05) + 1e-9;
            ensure!(allowed.contains(&row[i]), "the {name} would be at {:.3}, outside {min} to {max}", row[i]);
            ensure!((row[i] - before[i]).abs() <= joint.speed * PERIOD_S + 1e-9, "the {name} would be over its speed");
        }
        Ok(())
    }

    fn check_room(&self, phase: Phase, joints: &Joints) -> Result<()> {
        let (arm, rack) = (Kinematics(&self.site.crane), &self.site.rack);
        let ([pivot, elbow], tip, along) = (arm.pivots(joints), arm.tip(joints), DVec2::from_angle(joints.tong_axis()));
        let half = (along.abs() * LOAD_M.x + along.perp().abs() * LOAD_M.y).extend(0.0);
        let load = Bounds { min: tip - half - DVec3::Z * (arm.drop() + LOAD_M.z), max: tip + half };
        let holds_load = |zone: &Bounds| zone.min.cmplt(load.max).all() && load.min.cmplt(zone.max).all();
        for (index, zone) in self.yard.keep_out.iter().enumerate() {
            let wide = Bounds { min: zone.min - BOOM_RADIUS_M, max: zone.max + BOOM_RADIUS_M };
            let holds = |[a, b]: [DVec3; 2]| {
                wide.span_of_ray(a, b - a).is_some_and(|(enters, leaves)| enters <= 1.0 && leaves >= 0.0)
            };
            ensure!(
                !(holds_load(zone) || holds([pivot, elbow]) || holds([elbow, tip])),
                "the crane or its load would enter yard.keep_out[{index}]"
            );
        }
        if matches!(phase, Phase::Gaze | Phase::Hover | Phase::Align | Phase::Carry) {
            let corners =
                rack.action_box.corners().map(|corner| rack.action_box.turn(rack.yaw).transform_point3(corner));
            let rack = Bounds::around(
                corners.into_iter().chain(rack.poles.iter().map(|pole| DVec3::new(pole.x, pole.y, pole.top_z))),
            );
            ensure!(
                !self.yard.trailer.bins.iter().chain([&rack]).any(holds_load),
                "the grapple would swing through the rack or the trailer; raise it by hand, or raise crane.hover"
            );
        }
        Ok(())
    }
}
