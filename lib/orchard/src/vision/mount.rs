//! Finds how the camera is really turned on the tool, while the arm moves.
//!
//! Two degrees of error move the point that the camera heads for by seven pixels, and a twig is often little further
//! from that point. Each pair of frames also has its own small error of pose, which is solved for and then forgotten.

use glam::{DAffine3, DQuat, DVec3};
use nalgebra::{Matrix3, SMatrix, SVector};

use super::tracks::Track;

const MOUNT_RAD: f64 = 0.02;
const PAIR_RAD: f64 = 0.003;
const PAIR_M: f64 = 0.001;
/// No track is better than this, at a focal length of 1.
const TRACK_RAD: f64 = 0.0007;
/// Tracks share their errors, so each counts as this much of one that doesn't.
const TRACK_SHARE: f64 = 0.3;

/// The mount's turn, the pair's turn, and the pair's shift.
type Unknowns = SVector<f64, 9>;

pub(super) struct Mount {
    nominal: DAffine3,
    turn: DVec3,
    information: Matrix3<f64>,
}

fn nudge(turn: DVec3, shift: DVec3) -> DAffine3 {
    DAffine3::from_rotation_translation(DQuat::from_scaled_axis(turn), shift)
}

impl Mount {
    pub fn new(nominal: DAffine3) -> Self {
        Self { nominal, turn: DVec3::ZERO, information: Matrix3::identity() / MOUNT_RAD.powi(2) }
    }

    pub fn tool_from_camera(&self) -> DAffine3 {
        self.nominal * nudge(self.turn, DVec3::ZERO)
    }

    /// `earlier_from_camera`, for a motion of the tool and corrections to what is known so far.
    fn moved(&self, earlier_from_tool: DAffine3, unknowns: &Unknowns) -> DAffine3 {
        let part = |at: usize| DVec3::from_slice(&unknowns.as_slice()[at..]);
        let tool_from_camera = self.nominal * nudge(self.turn + part(0), DVec3::ZERO);
        tool_from_camera.inverse() * earlier_from_tool * tool_from_camera * nudge(part(3), part(6))
    }

    pub fn expected(&self, earlier_from_tool: DAffine3) -> DAffine3 {
        self.moved(earlier_from_tool, &Unknowns::zeros())
    }

    /// Learns from one pair of frames, and gives that pair's best `earlier_from_camera`.
    pub fn learn(&mut self, earlier_from_tool: DAffine3, tracks: &[Track]) -> DAffine3 {
        const STEP: f64 = 1e-6;
        let mut prior = SMatrix::<f64, 9, 9>::from_diagonal(&Unknowns::from_fn(|at, _| {
            if at < 6 { PAIR_RAD } else { PAIR_M }.powi(-2)
        }));
        prior.fixed_view_mut::<3, 3>(0, 0).copy_from(&self.information);
        let (mut unknowns, mut information) = (Unknowns::zeros(), prior);
        // Cauchy's loss, narrowing as the fit improves.
        for width in [8.0, 4.0, 2.0, 2.0] {
            let pose_at = |unknowns: &Unknowns| self.moved(earlier_from_tool, unknowns).inverse();
            let (pose, nudged): (_, [DAffine3; 9]) =
                (pose_at(&unknowns), std::array::from_fn(|at| pose_at(&(unknowns + Unknowns::ith(at, STEP)))));
            let mut pull = -prior * unknowns;
            information = prior;
            for Track { rays: [own, other], covariance } in tracks {
                // The track's distance from its epipolar line.
                let line = |pose: &DAffine3| pose.translation.cross(pose.transform_vector3(*other));
                let residual = |pose: &DAffine3| line(pose).dot(*own) / line(pose).truncate().length().max(1e-9);
                let (error, across) = (residual(&pose), line(&pose).truncate().normalize_or_zero());
                let weight =
                    TRACK_SHARE / (across.dot(*covariance * across) + TRACK_RAD.powi(2) + (error / width).powi(2));
                let slopes = Unknowns::from_fn(|at, _| (residual(&nudged[at]) - error) / STEP);
                information.ger(weight, &slopes, &slopes, 1.0);
                pull -= slopes * (weight * error);
            }
            unknowns += information.cholesky().map_or(Unknowns::zeros(), |factors| factors.solve(&pull));
        }
        let earlier_from_camera = self.moved(earlier_from_tool, &unknowns);
        let covariance = information.cholesky().map(|factors| factors.inverse().fixed_view::<3, 3>(0, 0).into_owned());
        if let Some(information) = covariance.and_then(|covariance| covariance.try_inverse()) {
            (self.turn, self.information) = (self.turn + DVec3::from_slice(unknowns.as_slice()), information);
        }
        earlier_from_camera
    }
}
