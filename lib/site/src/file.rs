//! A site file as a whole. It may describe a log yard, a pruning robot, or both.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::{Input, json};
use serde::{Deserialize, Serialize};

use crate::{Arm, Camera, Crane, Rack, Site, Window};

const VERSION: u32 = 1;
const LIMIT_BYTES: usize = 1 << 20;

/// Lengths are in metres, and angles in radians.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteFile {
    version: u32,
    rack: Option<Rack>,
    #[serde(default)]
    crop: Window,
    camera: Option<Camera>,
    crane: Option<Crane>,
    arm: Option<Arm>,
}

impl SiteFile {
    /// The papers' machines, as simulated.
    pub fn testbed() -> Self {
        Self::parse(include_str!("../testbed.json")).expect("the built-in site is valid")
    }

    /// Reads a site file, or gives the built-in site for `testbed`.
    pub fn load(name: &Path) -> Result<Self> {
        if name == Path::new("testbed") {
            return Ok(Self::testbed());
        }
        let text = Input::open(name).and_then(|input| input.text(LIMIT_BYTES)).context("site")?;
        let mut file = Self::parse(&text).with_context(|| format!("site {}", name.display()))?;
        if let Some(calibration) = file.arm.as_mut().and_then(|arm| arm.calibration.as_mut()) {
            *calibration = name.with_file_name(&calibration);
        }
        Ok(file)
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let file: Self = json::parse_versioned(text, VERSION)?;
        if let Some(arm) = &file.arm {
            json::within("arm.clearance", arm.clearance, 0.0001..=0.015)?;
            ensure!(
                arm.scene_from_base.is_none_or(|base| base.is_rigid()),
                "arm.scene_from_base: must only turn and shift"
            );
        }
        if file.arm.is_none() || file.rack.is_some() || file.camera.is_some() || file.crane.is_some() {
            file.log_yard()?.check()?;
        }
        Ok(file)
    }

    pub fn log_yard(&self) -> Result<Site> {
        let Self { rack: Some(rack), crop, camera: Some(camera), crane: Some(crane), .. } = self.clone() else {
            bail!("the site has a missing field: the log job needs rack, camera and crane");
        };
        Ok(Site { rack, crop, camera, crane })
    }

    pub fn arm(&self) -> Result<&Arm> {
        self.arm.as_ref().context("the site has a missing field: the pruning job needs arm, which may be {}")
    }
}
