//! What a real crane can tell from its camera: how full a bin is, and whether the pile has changed.

use std::time::Duration;

use anyhow::{Context, Result};
use billhook_cloud::{Axes, Bounds, Cloud, CloudReader, Crop, Frame, ReadFlags};
use billhook_pipe::{Input, output_of};
use billhook_site::{CropFlags, Site, Yardwork};
use glam::{DAffine3, DVec3};
use serde::{Deserialize, Serialize};

use crate::crane::Yard;

const CAPTURE_PATIENCE: Duration = Duration::from_secs(60);
/// As the paper's authors measure a fill: by the fifth-highest point, away from the bin's walls.
const FILL_RANK: usize = 5;
const WALL_M: f64 = 0.15;
/// A fill is looked for this far over a full bin. Anything higher is the load.
const OVERFILL_M: f64 = 0.25;
/// A pile is measured in strips along its logs.
const STRIP_M: f64 = 0.25;
/// A grasp changes the pile no further off than this.
const DISTURBED_M: f64 = 1.25;
/// The least fall of the surface, summed across the strips, that means a log: a third of a thin log's section.
const LEAST_FALL_M2: f64 = 0.003;

/// The camera's cloud in its own frame and units, however the capture command spells it.
pub(super) fn capture(site: &Site, yard: &Yardwork) -> Result<Cloud> {
    std::thread::sleep(Duration::from_secs_f64(yard.settle));
    let flags = ReadFlags { site_pinhole: Some(site.camera.pinhole), ..ReadFlags::default() };
    let read = || {
        let input = Input::from_bytes("its output", output_of(&yard.capture, CAPTURE_PATIENCE)?)?;
        CloudReader::new(input, &flags)?.only(|meta| {
            // A format that states its axes or unit is brought to the site's, which then hold down the pipe.
            let own_from_stated = site.camera.axes.optical_from_own().transpose()
                * meta.axes.unwrap_or(site.camera.axes).optical_from_own();
            let scale = meta.unit.map_or(1.0, |unit| unit / site.camera.scale);
            Ok(Crop {
                scale,
                axes: Some(Axes::default()),
                crane_from_input: Some(DAffine3::from_mat3(own_from_stated)),
                ..Crop::default()
            })
        })
    };
    let mut cloud = read().context("yard.capture")?;
    cloud.meta = billhook_cloud::Meta { frame: Some(Frame::Camera), ..Default::default() };
    Ok(cloud)
}

/// The points of a cloud that was taken at a `slew`, in the crane's frame. The camera turns with the mast.
fn placed(site: &Site, cloud: &Cloud, slew: f64) -> Result<Cloud> {
    let Crop { axes, scale, crane_from_input, .. } = CropFlags::default().crop(Some(site), &cloud.meta)?;
    let crane_from_input =
        crane_from_input.map(|at_gaze| DAffine3::from_rotation_z(slew - site.crane.slew.gaze) * at_gaze);
    Ok(Crop { axes, scale, crane_from_input, ..Crop::default() }.apply(cloud))
}

/// The height of a bin's fill, if the camera sees any of the bin.
pub(super) fn fill_z(site: &Site, cloud: &Cloud, slew: f64, bin: &Bounds) -> Result<Option<f64>> {
    let inside = Bounds { min: bin.min - DVec3::Z * 0.1, max: bin.max + DVec3::Z * OVERFILL_M }.widened(-WALL_M);
    let mut heights: Vec<f64> = placed(site, cloud, slew)?
        .points()
        .iter()
        .filter(|&&point| inside.contains(point))
        .map(|point| point.z)
        .collect();
    heights.sort_by(|a, b| b.total_cmp(a));
    Ok(heights.get(FILL_RANK - 1).copied())
}

/// For each strip of the rack that was seen, its mean height and that mean's standard error, in tenths of a millimetre.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outline(Vec<Option<[i32; 2]>>);

impl Outline {
    pub fn of(site: &Site, cloud: &Cloud) -> Result<Self> {
        let (yard, eye) = (Yard::of(site), site.camera.crane_from_camera.0.translation);
        // The middle of the rack, which every log crosses and where no pole stands.
        let inset = DVec3::new(yard.action_box.size().x / 4.0, 0.0, 0.0);
        let middle = Bounds { min: yard.action_box.min + inset - DVec3::Z * 0.3, max: yard.action_box.max - inset };
        let mut strips = vec![[0.0; 3]; (middle.size().y / STRIP_M) as usize + 1];
        for &seen in placed(site, cloud, site.crane.slew.gaze)?.points() {
            let (point, ray) = (yard.squared(seen), seen - eye);
            if middle.contains(point) {
                let [count, sum, variance] = &mut strips[((point.y - middle.min.y) / STRIP_M) as usize];
                (*count, *sum, *variance) = (
                    *count + 1.0,
                    *sum + point.z,
                    *variance + (site.camera.noise_per_m * ray.length() * ray.z).powi(2),
                );
            }
        }
        let strip = |[count, sum, variance]: [f64; 3]| {
            (count >= 5.0).then(|| [sum, variance.sqrt()].map(|total| (1e4 * total / count) as i32))
        };
        Ok(Self(strips.into_iter().map(strip).collect()))
    }

    /// Whether the pile about `target` has lost nothing, if enough of it was seen both times.
    pub fn is_as_high_as(&self, before: &Self, site: &Site, target: DVec3) -> Option<bool> {
        let along = Yard::of(site).squared(target).y - site.rack.action_box.min.y;
        let near = self
            .0
            .iter()
            .zip(&before.0)
            .enumerate()
            .filter(|(strip, _)| ((*strip as f64 + 0.5) * STRIP_M - along).abs() < DISTURBED_M);
        let changes: Vec<f64> = near
            .filter_map(|(_, (now, before))| {
                let ([now, now_error], [before, error]) =
                    (now.as_ref()?.map(f64::from), before.as_ref()?.map(f64::from));
                Some(if (before - now).abs() > 3.0 * now_error.hypot(error) { (before - now) / 1e4 } else { 0.0 })
            })
            .collect();
        (changes.len() >= 3).then(|| changes.iter().sum::<f64>() * STRIP_M < LEAST_FALL_M2)
    }
}
