//! What a real crane's site has besides the simulator's.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use billhook_cloud::Bounds;
use billhook_pipe::json::within;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The leave to use a real machine.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub journal: PathBuf,
    /// Without it, everything is checked and nothing moves.
    pub execute: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Yardwork {
    /// A command that prints the mast camera's cloud, in any format that cloud-crop reads.
    pub capture: String,
    /// How long the camera needs after a move, in seconds.
    pub settle: f64,
    /// A command that prints how many logs were just deposited. It may ask the operator.
    #[serde(default)]
    pub count: Option<String>,
    /// Boxes in the crane's frame that no part of it, and no load, may enter.
    pub keep_out: Vec<Bounds>,
    pub trailer: Trailer,
    /// A `udp://` rig needs it.
    #[serde(default)]
    pub plc: Option<Plc>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    /// Each from its floor up to where it is full. They are filled in turn.
    pub bins: Vec<Bounds>,
    /// The way that logs lie in them.
    pub yaw: f64,
    /// The least height of the grapple's origin while it carries.
    pub carry_z: f64,
    /// How far over a bin's fill the grapple's origin is, when it opens.
    pub release: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plc {
    /// Where on this computer the PLC sends its status.
    pub status_port: u16,
    /// What the sensors of slew, boom, stick, telescope and yaw read at zero.
    pub offsets: [f64; 5],
    /// The most that a joystick reads with no hand on it.
    pub joystick_rest: u16,
}

impl Yardwork {
    pub(crate) fn check(&self) -> Result<()> {
        let Trailer { bins, yaw, carry_z, release } = &self.trailer;
        within("yard.settle", self.settle, 0.0..=60.0)?;
        within("yard.trailer.bins' count", bins.len() as f64, 1.0..=100.0)?;
        within("yard.trailer.yaw", *yaw, -3.15..=3.15)?;
        within("yard.trailer.release", *release, 0.8..=3.0)?;
        let fullest = bins.iter().map(|bin| bin.max.z).fold(f64::MIN, f64::max);
        ensure!(
            *carry_z >= fullest + release,
            "yard.trailer.carry_z: must be at least the release over a full bin, {}",
            fullest + release
        );
        if let Some(plc) = &self.plc {
            plc.offsets.iter().try_for_each(|&offset| within("yard.plc.offsets", offset, -0.8..=0.8))?;
            within("yard.plc.joystick_rest", plc.joystick_rest.into(), 1.0..=500.0)?;
            within("yard.plc.status_port", plc.status_port.into(), 1.0..=65535.0)?;
        }
        Ok(())
    }
}
