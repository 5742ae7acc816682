//! Rigid-body physics on rapier: logs, rack and grapple, joined by contact alone.

mod contact;
mod grapple;
mod outcome;
mod rod;
mod world;

pub(crate) use grapple::Grapple;
pub(crate) use outcome::{alignment, held_logs, stability};
pub(crate) use rod::Rod;
pub(crate) use world::{STEP_S, World};

macro_rules! t {
    ($n:literal, $d:expr) => {{
        static V: std::sync::LazyLock<f32> =
            std::sync::LazyLock::new(|| std::env::var($n).map_or($d, |v| v.parse().unwrap()));
        *V
    }};
}
pub(crate) use t;
