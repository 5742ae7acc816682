//! Motions from rest to rest, inside the joints' speed limits.

use std::f64::consts::PI;

use billhook_site::Crane;

use super::Joints;

/// How long the crane takes to reach its cruising speed, and to stop.
const RAMP_S: f64 = 0.6;

#[derive(Clone, Debug)]
pub struct Trajectory {
    /// Evenly spaced along the path.
    waypoints: Vec<Joints>,
    /// How long the path would take at the cruising speed throughout.
    cruise_s: f64,
}

impl Trajectory {
    /// Through two or more `waypoints`, as fast as the joints allow, but cruising for at least `least_s`.
    pub fn through(crane: &Crane, waypoints: Vec<Joints>, least_s: f64) -> Self {
        let leg_s = |leg: &[Joints]| {
            let (from, to, joints) = (leg[0].to_array(), leg[1].to_array(), crane.joints());
            (0..5).map(|i| (to[i] - from[i]).abs() / joints[i].1.speed).fold(0.0, f64::max)
        };
        let slowest_s = waypoints.windows(2).map(leg_s).fold(0.0, f64::max);
        Self { cruise_s: (slowest_s * (waypoints.len() - 1) as f64).max(least_s).max(RAMP_S), waypoints }
    }

    pub fn duration_s(&self) -> f64 {
        self.cruise_s + RAMP_S
    }

    pub fn end(&self) -> Joints {
        self.waypoints[self.waypoints.len() - 1]
    }

    /// The same path in parts that each end at rest, and take no longer than `longest_s`.
    pub fn split(mut self, longest_s: f64) -> Vec<Self> {
        if self.duration_s() <= longest_s {
            return vec![self];
        } else if self.waypoints.len().is_multiple_of(2) {
            let legs = self.waypoints.windows(2).flat_map(|leg| [leg[0], leg[0].towards(leg[1], 0.5)]);
            self.waypoints = legs.chain([self.end()]).collect();
        }
        let (middle, cruise_s) = (self.waypoints.len() / 2, self.cruise_s / 2.0);
        let halves = [&self.waypoints[..=middle], &self.waypoints[middle..]];
        halves.into_iter().flat_map(|half| Self { waypoints: half.to_vec(), cruise_s }.split(longest_s)).collect()
    }

    /// A row of joints for each `period_s`, from rest to rest.
    ///
    /// Each is a mean over a short time. That rounds the corners at the waypoints, and no mean can pass a limit.
    pub fn rows(&self, period_s: f64) -> Vec<[f64; 5]> {
        const SPAN: usize = 10;
        let count = (self.duration_s() / period_s).ceil() as usize + 2 * SPAN;
        let sharp: Vec<[f64; 5]> =
            (0..count).map(|row| self.at((row as f64 - SPAN as f64) * period_s).to_array()).collect();
        sharp
            .windows(SPAN)
            .map(|near| std::array::from_fn(|i| near.iter().map(|row| row[i]).sum::<f64>() / SPAN as f64))
            .collect()
    }

    pub fn at(&self, time_s: f64) -> Joints {
        // The way covered by a speed that rises as half a cosine wave. Braking is the same rise, taken away.
        let covered = |time_s: f64| {
            let ramp_s = time_s.clamp(0.0, RAMP_S);
            (ramp_s - RAMP_S / PI * (PI * ramp_s / RAMP_S).sin()) / 2.0 + (time_s - RAMP_S).max(0.0)
        };
        let legs = self.waypoints.len() - 1;
        let along = ((covered(time_s) - covered(time_s - self.cruise_s)) / self.cruise_s).clamp(0.0, 1.0) * legs as f64;
        let leg = (along as usize).min(legs - 1);
        let (from, to) = (self.waypoints[leg].to_array(), self.waypoints[leg + 1].to_array());
        // Rounding must not carry a joint past a waypoint, which may be at its limit.
        let between = |a: f64, b: f64| (a + (b - a) * (along - leg as f64)).clamp(a.min(b), a.max(b));
        std::array::from_fn(|i| between(from[i], to[i])).into()
    }
}
