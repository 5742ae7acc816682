//! A site file as a whole. It may describe a log yard, a pruning robot, or both.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::{Input, json};
use serde::{Deserialize, Serialize};

use crate::{Arm, Camera, Crane, Rack, Site, Window};

const VERSION: u32 = 1;
const LIMIT_BYTES: usize = 1 << 20;

/// Lengths are in metres, and angles in radians.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SiteFile {
    /// For editors; billhook ignores it.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[schemars(range(min = 1, max = VERSION))]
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

    pub fn set_log_yard(&mut self, site: Site) -> Result<()> {
        site.check()?;
        (self.rack, self.crop, self.camera, self.crane) =
            (Some(site.rack), site.crop, Some(site.camera), Some(site.crane));
        Ok(())
    }

    /// The same site, with the files that it names still found from `path`.
    pub fn for_saving_at(mut self, path: &Path) -> Self {
        if let Some(calibration) = self.arm.as_mut().and_then(|arm| arm.calibration.as_mut()) {
            let [whole, folder] = [&*calibration, &path.with_file_name(".")]
                .map(|path| std::path::absolute(path).unwrap_or(path.clone()));
            *calibration = whole.strip_prefix(folder).unwrap_or(&whole).to_owned();
        }
        self
    }

    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    pub fn pinhole(&self) -> Option<billhook_cloud::Pinhole> {
        self.camera.as_ref().map(|camera| camera.pinhole)
    }

    pub fn arm(&self) -> Result<&Arm> {
        self.arm.as_ref().context("the site has a missing field: the pruning job needs arm, which may be {}")
    }
}
