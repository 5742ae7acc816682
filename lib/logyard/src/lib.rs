//! Log-pile clearing: the simulator, the crane, the policies and their training.

pub mod calibrate;
pub mod crane;
mod physics;
pub mod pile;
pub mod policy;
pub mod rig;
pub mod rollout;
pub mod train;

pub(crate) fn knob(name: &str, default: f64) -> f64 {
    static K: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::var("K")
            .unwrap_or_default()
            .split(',')
            .filter_map(|p| p.split_once('='))
            .map(|(a, b)| (a.to_owned(), b.parse().unwrap()))
            .collect()
    });
    K.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}
