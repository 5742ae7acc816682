//! `rig-sim crane`: the simulated pile and camera behind an emulated PLC.

use std::f64::consts::FRAC_PI_2;
use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use billhook_cloud::{Bounds, Frustum, ply};
use billhook_pipe::seed;
use billhook_site::{Plc, Site, SiteFile, Trailer, Yardwork};
use billhook_wire::emulation::{Emulation, command_to_ask};
use billhook_wire::plc::{self, Answer, PERIOD_S, Plant, Units};
use glam::{DAffine3, DVec3};
use serde_json::Value;

use super::simulated::SimulatedCrane;
use super::{PileRecipe, Scene};
use crate::crane::{Joints, Kinematics};
use crate::physics::STEP_S;
use crate::pile::{Layout, View};

/// The paper's crane's, in degrees, and its trailer's bin edges.
const OFFSETS_DEG: [f64; 5] = [-4.2, 0.3, 0.2, 0.0, -12.6];
const BIN_EDGES_M: [f64; 4] = [5.302, 4.027, 2.751, 1.476];
/// In a bin, logs lie in layers of so many, so deep.
const LAYER: (u64, f64) = (11, 0.1);

/// The site to use with an emulator at `address`: `site`'s rack, camera and crane, and a trailer.
pub fn emulated_site(site: Site, address: SocketAddr) -> Result<SiteFile> {
    let bin = |edges: &[f64]| Bounds { min: DVec3::new(-0.7, edges[1], -0.2), max: DVec3::new(0.7, edges[0], 0.7) };
    let mut file = SiteFile::blank();
    file.set_log_yard(site)?;
    file.emulated = true;
    file.yard = Some(Yardwork {
        capture: command_to_ask(address, "cloud")?,
        settle: 0.0,
        count: None,
        keep_out: Vec::new(),
        trailer: Trailer {
            bins: BIN_EDGES_M.windows(2).map(bin).collect(),
            yaw: FRAC_PI_2,
            carry_z: 1.9,
            release: 1.0,
        },
        plc: Some(Plc {
            status_port: plc::status_address(address).port(),
            offsets: OFFSETS_DEG.map(f64::to_radians),
            joystick_rest: 100,
        }),
    });
    Ok(file)
}

/// Runs until the process ends.
pub fn emulate(site: &Site, address: SocketAddr, flags: &Emulation, pile: PileRecipe, seed: u64) -> Result<()> {
    let trailer = emulated_site(site.clone(), address)?.yard.context("it has a yard")?.trailer;
    let scene = Scene::new(site, pile, seed, 0)?;
    let (layout, mut logs) = (&scene.layout(), scene.privileged().0.to_vec());
    let (crane, bins) =
        (SimulatedCrane::new(layout, &mut logs, seed::stream(seed, "camera", &[])), vec![0; trailer.bins.len()]);
    let yard = EmulatedYard {
        site,
        layout,
        trailer,
        crane,
        seed,
        bins,
        ahead_s: 0.0,
        closed_z: None,
        carried: 0,
        released: 0,
        dropped: 0,
        pictures: 0,
    };
    plc::serve(address, flags, Units { offsets: OFFSETS_DEG.map(f64::to_radians) }, yard)
}

struct EmulatedYard<'a> {
    site: &'a Site,
    layout: &'a Layout,
    trailer: Trailer,
    crane: SimulatedCrane<'a>,
    seed: u64,
    /// How far the PLC's clock is ahead of the physics'.
    ahead_s: f64,
    /// The tip's height when the tongs closed, until the load has been lifted.
    closed_z: Option<f64>,
    /// Counts of logs: in the air, in the latest release, in each bin, and let fall elsewhere.
    carried: u64,
    released: u64,
    bins: Vec<u64>,
    dropped: u64,
    pictures: u64,
}

impl EmulatedYard<'_> {
    /// Physics judges a load once it is up. From there on it is only a count.
    fn take_load(&mut self) -> Result<()> {
        if self.crane.is_engaged() {
            self.carried += self.crane.deposit()?.held.unwrap_or(0);
        }
        self.closed_z = None;
        Ok(())
    }

    fn picture(&mut self) -> Answer {
        let (mut layout, logs, slew) = (self.layout.clone(), self.crane.logs().to_vec(), self.crane.joints().slew);
        let site = &mut layout.site;
        site.camera.crane_from_camera.0 =
            DAffine3::from_rotation_z(slew - site.crane.slew.gaze) * site.camera.crane_from_camera.0;
        let tops: Vec<(Bounds, f64)> = self
            .trailer
            .bins
            .iter()
            .zip(&self.bins)
            .map(|(bin, logs)| (*bin, bin.min.z + logs.div_ceil(LAYER.0) as f64 * LAYER.1))
            .collect();
        self.pictures += 1;
        let mut rng = seed::stream(self.seed, "camera", &[self.pictures]);
        Box::new(move || {
            let (mut view, mut bytes, radius) = (View::new(&layout, &logs), Vec::new(), LAYER.1 / 2.0);
            // The top layer of each bin, or the planks of its floor.
            for (bin, top) in tops {
                for x in (0..LAYER.0).map(|place| bin.min.x + bin.size().x * (place as f64 + 0.5) / LAYER.0 as f64) {
                    view.add(&Frustum {
                        ends: [bin.min.y, bin.max.y].map(|y| DVec3::new(x, y, top - radius)),
                        radii: [radius; 2],
                    });
                }
            }
            ply::write(&view.measured(&mut rng), ply::Encoding::Binary, &mut bytes)?;
            Ok(bytes)
        })
    }
}

impl Plant for EmulatedYard<'_> {
    fn parked(&self) -> [f64; 5] {
        Joints { slew: 0.5, ..Kinematics(&self.site.crane).gaze_pose() }.to_array()
    }

    fn tick(&mut self, joints: [f64; 5], tongs: Option<bool>) -> Result<()> {
        let (crane, tip) = (&self.site.crane, Kinematics(&self.site.crane).tip(&joints.into()));
        match tongs {
            Some(true) if self.closed_z.is_none() => {
                self.crane.squeeze();
                self.closed_z = Some(tip.z);
            }
            Some(false) if self.carried > 0 || self.closed_z.is_some() => {
                self.take_load()?;
                let bin = self.trailer.bins.iter().position(|bin| bin.covers(tip));
                *bin.map_or(&mut self.dropped, |bin| &mut self.bins[bin]) += self.carried;
                (self.released, self.carried) = (self.carried, 0);
            }
            _ if self.closed_z.is_some_and(|closed_z| tip.z > closed_z + crane.hover - crane.standoff - 0.03) => {
                self.released = 0;
                self.take_load()?;
            }
            _ => {}
        }
        self.ahead_s += PERIOD_S;
        while self.ahead_s > 0.0 {
            self.crane
                .drive(self.crane.joints().towards(joints.into(), (f64::from(STEP_S) / self.ahead_s).min(1.0)))?;
            self.ahead_s -= f64::from(STEP_S);
        }
        Ok(())
    }

    fn allows(&self, joints: [f64; 5], speeds: [f64; 5]) -> bool {
        // Positions are rounded to the wire's units.
        (self.site.crane.joints().into_iter().zip(joints).zip(speeds)).all(|(((_, limits), joint), speed)| {
            (limits.min - 0.002..=limits.max + 0.002).contains(&joint) && speed.abs() <= limits.speed
        })
    }

    fn tell(&self, truth: &mut Value) {
        let counts = [
            ("remaining", self.crane.logs().len() as u64),
            ("carried", self.carried),
            ("deposited", self.bins.iter().sum()),
            ("dropped", self.dropped),
        ];
        counts.into_iter().for_each(|(name, count)| truth[name] = count.into());
    }

    fn answer(&mut self, request: &str) -> Result<Answer> {
        let text = match request {
            "cloud" => return Ok(self.picture()),
            "count" => format!("{}\n", self.released),
            "reset" => {
                self.take_load()?;
                (self.dropped, self.carried) = (self.dropped + self.carried, 0);
                self.crane.drive(self.parked().into()).map(|()| String::new())?
            }
            _ => bail!("the crane knows cloud, count, truth, reset and fault KIND[@SECONDS]"),
        };
        Ok(Box::new(|| Ok(text.into_bytes())))
    }
}
