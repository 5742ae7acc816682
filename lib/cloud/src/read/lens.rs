//! A depth camera's intrinsics, as ROS gives them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use billhook_pipe::Input;
use glam::{DVec2, DVec3};
use serde::Deserialize;

use crate::Pinhole;

const LIMIT_BYTES: usize = 1 << 20;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lens {
    /// The image is as the lens made it
    Raw,
    /// The distortion has been taken out
    Rectified,
}

/// A CameraInfo. It reads from a calibration file and from `ros2 topic echo`.
#[derive(Clone, Debug, Deserialize)]
pub struct Intrinsics {
    #[serde(alias = "image_width")]
    pub(super) width: u32,
    #[serde(alias = "image_height")]
    pub(super) height: u32,
    #[serde(default)]
    pub(super) distortion_model: String,
    #[serde(default, alias = "D", alias = "distortion_coefficients", deserialize_with = "numbers")]
    pub(super) d: Vec<f64>,
    #[serde(alias = "K", alias = "camera_matrix", deserialize_with = "numbers")]
    pub(super) k: Vec<f64>,
    #[serde(default, alias = "P", alias = "projection_matrix", deserialize_with = "numbers")]
    pub(super) p: Vec<f64>,
}

fn numbers<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a list of numbers, or rows, cols and data")]
    enum Numbers {
        List(Vec<f64>),
        Matrix { data: Vec<f64> },
    }
    let (Numbers::List(data) | Numbers::Matrix { data }) = Numbers::deserialize(source)?;
    Ok(data)
}

/// From a pixel to its ray.
pub(super) struct Rays {
    pinhole: Pinhole,
    /// OpenCV's k1 k2 p1 p2 k3 k4 k5 k6.
    distortion: Option<[f64; 8]>,
}

impl Intrinsics {
    pub fn read(path: &Path) -> Result<Self> {
        let text = Input::open(path).and_then(|file| file.text(LIMIT_BYTES)).context("intrinsics")?;
        // An echo repeats its message.
        let first = text.split("\n---").find(|part| part.contains("height")).unwrap_or(&text);
        serde_saphyr::from_str(first).with_context(|| format!("intrinsics {}: is not CameraInfo YAML", path.display()))
    }

    pub(super) fn of(Pinhole { width, height, fx, fy, cx, cy }: Pinhole) -> Self {
        let k = vec![fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0];
        Self {
            width: width.into(),
            height: height.into(),
            distortion_model: String::new(),
            d: Vec::new(),
            k,
            p: Vec::new(),
        }
    }

    pub(super) fn rays(&self, width: u32, height: u32, lens: Option<Lens>) -> Result<Rays> {
        ensure!(
            (width, height) == (self.width, self.height),
            "is {width} x {height}, but the intrinsics are for {} x {}; give those of this stream with --intrinsics",
            self.width,
            self.height
        );
        let is_distorted = self.d.iter().any(|&coefficient| coefficient != 0.0);
        let is_raw = match lens {
            None if is_distorted => bail!(
                "its intrinsics have distortion; say whether the image still does, with --lens raw or --lens rectified"
            ),
            lens => lens == Some(Lens::Raw),
        };
        let (fx, fy, cx, cy) = match (&self.k[..], &self.p[..]) {
            (_, &[fx, _, cx, _, _, fy, cy, ..]) if lens == Some(Lens::Rectified) && fx > 0.0 => (fx, fy, cx, cy),
            (&[fx, _, cx, _, fy, cy, _, _, _], _) => (fx, fy, cx, cy),
            _ => bail!("the intrinsics' camera matrix has {} numbers, not 9", self.k.len()),
        };
        ensure!(
            fx > 0.0 && fy > 0.0 && (fx + fy + cx + cy).is_finite(),
            "the intrinsics' focal length is {fx}; is the camera calibrated?"
        );
        let is_known =
            ["", "plumb_bob", "rational_polynomial"].contains(&self.distortion_model.as_str()) && self.d.len() <= 8;
        ensure!(
            is_known || !(is_raw && is_distorted),
            "the distortion model {:?} is not supported; rectify the image first",
            self.distortion_model
        );
        let distortion =
            (is_raw && is_distorted).then(|| std::array::from_fn(|i| self.d.get(i).copied().unwrap_or(0.0)));
        Ok(Rays { pinhole: Pinhole { width: 0, height: 0, fx, fy, cx, cy }, distortion })
    }
}

impl Rays {
    /// The point at depth 1 that a pixel sees. It is NaN where the distortion can't be undone.
    #[inline]
    pub fn at(&self, column: usize, row: usize) -> DVec3 {
        let seen = self.pinhole.ray(column, row);
        let Some([k1, k2, p1, p2, k3, k4, k5, k6]) = self.distortion else { return seen };
        let mut ray = seen.truncate();
        for _ in 0..50 {
            let (r2, xy) = (ray.length_squared(), 2.0 * ray.x * ray.y);
            let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
            let tangential =
                DVec2::new(p1 * xy + p2 * (r2 + 2.0 * ray.x * ray.x), p1 * (r2 + 2.0 * ray.y * ray.y) + p2 * xy);
            let before = ray;
            ray = (seen.truncate() - tangential) / radial;
            if ray.abs_diff_eq(before, 1e-7) {
                return ray.extend(1.0);
            }
        }
        DVec3::NAN
    }
}
